//! Guesses what a misspelt word was meant to be.

/// The known word that `wrong` most resembles, if it resembles any.
pub(super) fn closest<'a>(
    wrong: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let lower = wrong.to_lowercase();
    let likeness = |word: &str| {
        let word = word.to_lowercase();
        let spelling = strsim::normalized_damerau_levenshtein(&lower, &word);
        // `version` for `model_version` is no slip of the finger, but as good a clue.
        if lower.len() > 2 && (word.contains(&lower) || lower.contains(&word)) {
            spelling.max(0.6 + spelling / 10.0)
        } else {
            spelling
        }
    };
    known
        .into_iter()
        .map(|word| (likeness(word), word))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, word)| word)
}

/// The closest word as a question, or else all of them.
pub(crate) fn hint<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match closest(wrong, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}
