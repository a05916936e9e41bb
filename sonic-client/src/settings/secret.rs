//! Where secrets are kept, and how to tell one that has strayed from there.

use std::fmt;
use std::path::PathBuf;

use http::{HeaderName, HeaderValue};

use crate::convert::builtin_wire_type;

/// Stands in a message for what may be a secret.
pub(crate) const HIDDEN: &str = "<secret>";

/// Where a header's value is kept. Settings never hold the value, so they cannot leak it.
///
/// The value is read for each new connection and after a refusal, so a long job outlives its
/// first token.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secret {
    /// In this file, less any white space around it.
    File(PathBuf),
    /// In this environment variable.
    Env(String),
}

impl Secret {
    /// A slip such as `env=$TOKEN` puts the secret itself where its place should be.
    pub(crate) fn place(&self) -> String {
        let is_conventional = |letter: char| matches!(letter, 'A'..='Z' | '0'..='9' | '_');
        match self {
            Self::File(path) => {
                format!("the file {}", without_tokens(&path.display().to_string()))
            }
            Self::Env(name) if name.chars().all(is_conventional) => {
                format!("the variable {}", without_tokens(name))
            }
            Self::Env(_) => "the variable that `env` names".to_owned(),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Secret").field(&self.place()).finish()
    }
}

/// A value that `Debug` leaves out: code, or text that may hold a secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Opaque<T>(pub(crate) T);

impl<T> fmt::Debug for Opaque<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// Whether a header is named like a credential.
pub(super) fn names_a_secret(header: &HeaderName) -> bool {
    const WORDS: [&str; 9] = [
        "auth",
        "cookie",
        "credential",
        "jwt",
        "key",
        "passw",
        "secret",
        "signature",
        "token",
    ];
    // A `HeaderName` is in lower case.
    WORDS.iter().any(|word| header.as_str().contains(word))
}

/// Whether a header that was written out is a credential, by its name or its scheme.
pub(crate) fn is_credential((name, value): (&HeaderName, &HeaderValue)) -> bool {
    let scheme = value.as_bytes().get(.."Bearer ".len());
    names_a_secret(name) || scheme.is_some_and(|own| own.eq_ignore_ascii_case(b"Bearer "))
}

/// Hides each word that looks like a token, with whatever is joined to it, for a message that has
/// to repeat what a user wrote.
#[must_use]
pub fn without_tokens(text: &str) -> String {
    let ends_word = |letter: char| letter.is_whitespace() || "`'\"".contains(letter);
    let shown = |piece: &str| {
        let word = piece.trim_end_matches(ends_word);
        let shown = if looks_random(word) { HIDDEN } else { word };
        format!("{shown}{}", &piece[word.len()..])
    };
    text.split_inclusive(ends_word).map(shown).collect()
}

/// Names change between digits, small letters and capitals now and then, but tokens all the time.
fn looks_random(word: &str) -> bool {
    const LENGTH: usize = 20;
    const CHANGES: usize = 8;
    let changes = |pair: &&[u8]| {
        let (this, next) = (pair[0], pair[1]);
        let is_new_kind = this.is_ascii_digit() != next.is_ascii_digit()
            || this.is_ascii_uppercase() != next.is_ascii_uppercase();
        is_new_kind && pair.iter().all(u8::is_ascii_alphanumeric)
    };
    if builtin_wire_type(word.trim_end_matches(',')).is_some() {
        return false;
    }
    // A path is judged name by name, since those of temporary folders are random too.
    let mut stretches = word
        .split('/')
        .flat_map(|name| name.as_bytes().windows(LENGTH));
    stretches.any(|stretch| stretch.windows(2).filter(changes).count() >= CHANGES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_hidden_and_names_are_not() {
        for token in [
            "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJtZSJ9.Zm9yIHRlc3Rz",
            "7c9e6679-7425-40de-944b-e07fc1f90ae7",
            "9f86d081884c7d659a2feaa0c55ad015",
            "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",
            "folder/bm90IGEgcmVhbCB0b2tlbg==",
        ] {
            let shown = without_tokens(&format!("no `{token}` here"));
            assert_eq!(shown, "no `<secret>` here");
        }
        for name in [
            "model.deeptau_2018v2p5.model_version",
            "particlenet_AK8_MD-2prong",
            "FloatApFixed16F6Converter",
            "/tmp/.tmpA1b2C3/run/x509up_u1000",
            "triton-gpu01.t2.example.org:8001",
        ] {
            assert_eq!(without_tokens(name), name);
        }
    }
}
