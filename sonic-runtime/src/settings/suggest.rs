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

/// For a long list of known words: the closest few, or else the first few.
#[cfg(feature = "job")]
pub(crate) fn near<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const FEW: usize = 6;
    let (mut known, mut found): (Vec<_>, _) = (known.into_iter().collect(), Vec::new());
    while found.len() < FEW
        && let Some(word) = closest(wrong, known.iter().copied())
    {
        known.retain(|other| *other != word);
        found.push(word);
    }
    if !found.is_empty() {
        return format!("the nearest names are `{}`", found.join("`, `"));
    }
    let (first, rest) = known.split_at(known.len().min(2 * FEW));
    match rest.len() {
        _ if first.is_empty() => "there are none".to_owned(),
        0 => format!("the names are `{}`", first.join("`, `")),
        more => format!("the names are `{}` and {more} more", first.join("`, `")),
    }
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
