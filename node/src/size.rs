//! Byte counts as people type and read them.

/// Reads `4096`, `8M`, `8 mb` or `1.5GiB`. Every unit is a power of 1024, as in batch schedulers.
pub fn parse(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text.trim())
        .map_err(|_| "expected a size such as 512M or 2 GiB".to_owned())
}

/// Writes a size for people to read, such as `1.5 GiB`.
pub fn show(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_size_means_the_same() {
        for text in ["8M", "8m", "8 MiB", "8MB", " 8 mib\r\n", "8192K", "8388608"] {
            assert_eq!(parse(text), Ok(8 << 20), "{text:?}");
        }
        assert_eq!(parse("1.5G"), Ok(3 << 29));
    }

    #[test]
    fn what_is_not_a_size_is_refused() {
        for text in ["", "M", "-1M", "1,5G", "8 apples", "99999999999T"] {
            assert!(parse(text).is_err(), "{text:?}");
        }
    }
}
