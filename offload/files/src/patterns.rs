//! Which files to take over. Matching allocates nothing for names in UTF-8, so a signal handler may open files.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

/// The patterns of `--offload-io`. Sets of them are the bits of a `u64`.
pub struct Patterns(Vec<Rule>);

struct Rule {
    name: Pattern,
    /// For a pattern with a slash.
    path: Option<Pattern>,
}

/// A pattern that matches just `text`.
pub fn escape(text: &str) -> String {
    Pattern::escape(text)
}

impl Patterns {
    /// How many there may be.
    pub const MOST: usize = u64::BITS as usize;

    /// Patterns with a slash must be [absolute](Self::anchor).
    pub fn new(texts: &[String]) -> Result<Self, String> {
        if texts.len() > Self::MOST {
            return Err(format!("{} patterns are more than the {} that fatnode takes", texts.len(), Self::MOST));
        }
        texts.iter().map(|text| Rule::new(text)).collect::<Result<_, _>>().map(Self)
    }

    /// `text` as it applies to files' real paths, if it was typed in `directory`.
    pub fn anchor(text: &str, directory: &Path) -> String {
        let wild = text.find(['*', '?', '[']).unwrap_or(text.len());
        let (plain, rest) = text.split_at(text[..wild].rfind('/').map_or(0, |slash| slash + 1));
        if !text.contains('/') {
            return text.to_owned();
        }
        let mut real = PathBuf::new();
        for component in directory.join(plain).components() {
            match component {
                Component::ParentDir => drop(real.pop()),
                other => real.push(other),
            }
            // The program may have yet to make the directory.
            real = real.canonicalize().unwrap_or(real);
        }
        format!("{}/{rest}", escape(real.to_string_lossy().trim_end_matches('/')))
    }

    /// The patterns that the last part of `path` allows.
    pub(crate) fn by_name(&self, path: &[u8]) -> u64 {
        let name = String::from_utf8_lossy(path.rsplit(|&byte| byte == b'/').next().unwrap_or_default());
        self.select(u64::MAX, |rule| rule.name.matches_with(&name, OPTIONS))
    }

    /// Whether any of `set` has a slash.
    pub(crate) fn need_path(&self, set: u64) -> bool {
        self.select(set, |rule| rule.path.is_some()) != 0
    }

    /// Those of `set` that the file's real `path` allows too.
    pub(crate) fn by_path(&self, set: u64, path: &[u8]) -> u64 {
        let path = String::from_utf8_lossy(path);
        self.select(set, |rule| rule.path.as_ref().is_none_or(|pattern| pattern.matches_with(&path, OPTIONS)))
    }

    fn select(&self, set: u64, holds: impl Fn(&Rule) -> bool) -> u64 {
        self.0.iter().zip(0..).filter(|(rule, at)| set >> at & 1 == 1 && holds(rule)).map(|(_, at)| 1 << at).sum()
    }
}

impl Rule {
    fn new(text: &str) -> Result<Self, String> {
        let compile = |text| Pattern::new(text).map_err(|error| error.msg.to_owned());
        let path = text.contains('/').then(|| compile(text)).transpose()?;
        match text.rsplit('/').next().unwrap_or_default() {
            "" => Err("expected a pattern for files, such as '*.dump' or 'out/*'".to_owned()),
            "**" => Ok(Self { name: compile("*")?, path }),
            name => Ok(Self { name: compile(name)?, path }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, directory: &Path, path: &[u8]) -> bool {
        let patterns = Patterns::new(&[Patterns::anchor(pattern, directory)]).unwrap();
        patterns.by_path(patterns.by_name(path), path) == 1
    }

    #[test]
    fn a_slash_decides_between_name_and_path() {
        let cases: [(_, &[u8], _); 10] = [
            ("*.dump", b"/else/where/a.dump", true),
            ("*.dump", b"/no/a.dump/inner", false),
            ("*.dump", b"/no/\xff.dump", true),
            ("step.[0-9]?", b"/no/step.12", true),
            ("out/*", b"/no/run[1]/out/a", true),
            ("out/*", b"/no/run[1]/out/deeper/a", false),
            ("out/*", b"/no/out/a", false),
            ("./out/**", b"/no/run[1]/out/deeper/a", true),
            ("../other/*.h5", b"/no/other/a.h5", true),
            ("/*/a", b"/no/a", true),
        ];
        for (pattern, path, expected) in cases {
            assert_eq!(matches(pattern, Path::new("/no/run[1]"), path), expected, "{pattern}");
        }
    }

    #[test]
    fn a_linked_directory_matches_by_its_real_path() {
        let home = tempfile::tempdir().unwrap();
        let real = home.path().canonicalize().unwrap().join("real");
        std::fs::create_dir(&real).and_then(|()| std::os::unix::fs::symlink(&real, home.path().join("link"))).unwrap();
        assert!(matches("link/new/*", home.path(), real.join("new/a").as_os_str().as_encoded_bytes()));
    }

    #[test]
    fn what_can_match_no_file_is_refused() {
        for text in ["", "out/", "[a", "a**b"] {
            assert!(Patterns::new(&[text.to_owned()]).is_err(), "{text:?}");
        }
        assert!(Patterns::new(&vec!["a".to_owned(); 65]).is_err());
    }
}
