//! The code that the manual shows.

use std::path::Path;

/// The blocks of one `language` on a `page` below `root`.
pub fn blocks(root: &Path, page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(root.join(page)).unwrap_or_else(|error| panic!("{page}: {error}"));
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(str::to_owned).collect()
}

/// Replaces each line `@ PAGE LANGUAGE BLOCK [PARAGRAPH]` of `frame` with that code. Both count from 0.
pub fn fill(root: &Path, frame: &str) -> String {
    let line = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let ["@", page, language, numbers @ ..] = &words[..] else { return format!("{line}\n") };
        let number = |position: usize| numbers.get(position).map(|text| text.parse::<usize>().expect("a number"));
        let block = blocks(root, page, language).swap_remove(number(0).expect("a block"));
        number(1).map_or(block.clone(), |paragraph| {
            block.split("\n\n").nth(paragraph).expect("a paragraph").to_owned() + "\n"
        })
    };
    frame.lines().map(line).collect()
}
