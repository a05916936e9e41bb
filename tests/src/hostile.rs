//! Text that tries to get out of the string, comment or command that generated code puts it in.

use std::fmt::Write;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// A word that is an identifier, a key, a file or a line of its own only if text has got out.
pub const ESCAPED: &str = "ESCAPED";

/// Whole attempts, on Rust, TOML, C++, XML, Python, a shell and a terminal.
pub const BREAKOUTS: &[&str] = &[
    "\"); fn ESCAPED() {} (\"\nfn ESCAPED() {}\n",
    "\", ESCAPED = \"\nESCAPED = 1\n[ESCAPED]\n",
    "\"; static_assert(false); //",
    "\n#error ESCAPED\nraise SystemExit(1)\n",
    "*/ ends in a backslash \\",
    "ends in a trigraph ??/",
    "]]><use name=\"&x;\"/><!--",
    "'''\"\"\"$(touch ESCAPED)`touch ESCAPED`{{ x }}",
    "'; touch ESCAPED; '",
    "../../\r\0\x1b[2J\u{202e}\u{2028}é😀1",
    "\\u0022\\x22\\N{QUOTATION MARK}",
];

/// What opens, closes or names something in one of those languages. `|` separates them.
const TOKENS: &str = "\"|'|\\|\n|\r|*/|/*|//|../|`|```|\"#|r#|#|{{|{}|}|]|$(|)|;|=|,| |\0|\x1b[2J|\
    \u{202e}|\u{2028}|é|self|Self|fn|len|_|0";

/// A few breakouts, tokens and other characters in a row.
pub fn hostile_text() -> impl Strategy<Value = String> {
    let tokens: Vec<_> = TOKENS.split('|').collect();
    let any_char = any::<char>().prop_filter("stands for bad UTF-8", |c| *c != '\u{fffd}');
    let piece = prop_oneof![
        4 => select(tokens).prop_map(str::to_owned),
        1 => select(BREAKOUTS).prop_map(str::to_owned),
        1 => any_char.prop_map(String::from),
    ];
    vec(piece, 1..7).prop_map(|pieces| pieces.concat())
}

/// `text` as a string literal that means the same in a config and in C++.
pub fn octal_literal(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        write!(escaped, "\\{byte:03o}").unwrap();
    }
    format!("\"{escaped}\"")
}
