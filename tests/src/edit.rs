//! Edits of a test's text that cannot silently do nothing.

/// `str::replace` for a test that would prove nothing if no text matched.
pub trait Edit {
    /// The text with `to` in place of every `from`. Panics if there is no `from`.
    fn edited(&self, from: &str, to: &str) -> String;
}

impl Edit for str {
    #[track_caller]
    fn edited(&self, from: &str, to: &str) -> String {
        assert!(self.contains(from), "{from:?} is not in:\n{self}");
        self.replace(from, to)
    }
}
