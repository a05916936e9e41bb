//! Guesses what a misspelt name was meant to be.

use crate::quoted;

/// The known name that `wrong` most resembles, if it resembles any. The first wins a tie.
pub fn closest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong_letters = letters(wrong);
    // A setting may be known as both `allowed_tries` and `allowedTries`.
    let has_same_style = |name: &str| name.contains('_') == wrong.contains('_');
    known
        .into_iter()
        .map(|name| (likeness(&wrong_letters, &letters(name)), name))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .map(|(likeness, name)| ((likeness, has_same_style(name)), name))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, name)| name)
}

/// The [`closest`] name as a question, or else a list of the choices.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match closest(wrong, known.iter().copied()) {
        Some(name) => format!("did you mean {}?", quoted(name)),
        None => choices(&known),
    }
}

/// Like [`suggest`], but gives the closest few: for many similar names, such as a file's columns.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const FEW: usize = 6;
    let (mut known, mut found): (Vec<_>, _) = (known.into_iter().collect(), Vec::new());
    while found.len() < FEW
        && let Some(name) = closest(wrong, known.iter().copied())
    {
        known.retain(|other| *other != name);
        found.push(name);
    }
    if found.is_empty() {
        choices(&known)
    } else {
        format!("the nearest names are {}", listed(&found))
    }
}

/// Case and underscores make no difference. The cut bounds the time that a comparison takes.
fn letters(name: &str) -> String {
    let letters = name.chars().filter(|c| *c != '_').take(80);
    letters.flat_map(char::to_lowercase).collect()
}

/// How alike two names are, from 0 to 1.
fn likeness(wrong: &str, name: &str) -> f64 {
    let spelling = strsim::normalized_damerau_levenshtein(wrong, name);
    // `version` for `model_version` is no slip of the finger, but as good a clue.
    let holds = |whole: &str, part: &str| part.len() > 2 && whole.contains(part);
    if holds(name, wrong) || holds(wrong, name) {
        spelling.max(0.6 + spelling / 10.0)
    } else {
        spelling
    }
}

fn choices(known: &[&str]) -> String {
    const MAX_LISTED: usize = 30;
    let (first, rest) = known.split_at(known.len().min(MAX_LISTED));
    match rest.len() {
        _ if first.is_empty() => "there are none".to_owned(),
        0 => format!("the choices are {}", listed(first)),
        more => format!("the choices are {} and {more} more", listed(first)),
    }
}

fn listed(names: &[&str]) -> String {
    let names: Vec<_> = names.iter().map(|name| quoted(name)).collect();
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_other_cases_and_parts_of_a_name_are_recognised() {
        let known = ["x", "dims", "max_batch_size", "model_version"];
        for (wrong, meant) in [
            ("dmis", Some("dims")),
            ("maxBatchSize", Some("max_batch_size")),
            ("version", Some("model_version")),
            ("box_count", None),
            ("", None),
        ] {
            assert_eq!(closest(wrong, known), meant, "{wrong}");
        }
    }

    #[test]
    fn a_list_of_choices_is_bounded_and_inert() {
        let said = suggest("nothing like it", std::iter::repeat_n("\x1b[2J\n", 1000));
        assert!(said.starts_with(r"the choices are `\u{1b}[2J\n`, "));
        assert!(said.ends_with("` and 970 more"));
    }
}
