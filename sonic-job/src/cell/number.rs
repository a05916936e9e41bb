//! Numbers as people and their programs write them, respelt as JSON with every digit kept.

/// Appends `word` if it is a number, and tells whether it is.
pub(super) fn push(json: &mut String, word: &str) -> bool {
    // Documents, and the spreadsheets of some countries, have a minus sign that is no hyphen.
    if let Some(size) = word.strip_prefix('\u{2212}') {
        return push(json, &format!("-{size}"));
    }
    let Ok(rounded) = word.parse::<f64>() else {
        return false;
    };
    let size = word.trim_start_matches(['+', '-']);
    if rounded.is_nan() {
        json.push_str("NaN");
        return true;
    }
    if rounded.is_sign_negative() {
        json.push('-');
    }
    if size.starts_with(['i', 'I']) {
        json.push_str("Infinity");
        return true;
    }
    let (digits, exponent) = size.split_at(size.find(['e', 'E']).unwrap_or(size.len()));
    let digits = digits.trim_start_matches('0');
    if digits.is_empty() || digits.starts_with('.') {
        json.push('0');
    }
    json.push_str(digits);
    if digits.ends_with('.') {
        json.push('0');
    }
    json.push_str(exponent);
    true
}

/// Whether `word` is like `1,5`, `1,234.5` or `1 234,5`, whose value depends on the country.
pub(super) fn has_separators(word: &str) -> bool {
    let size = word.trim_start_matches(['+', '-']);
    let digits = size.split(['e', 'E']).next().unwrap_or_default();
    let is_separator = |c: char| matches!(c, ',' | '.' | '\'') || c.is_whitespace();
    let is_group = |group: &str| !group.is_empty() && group.bytes().all(|b| b.is_ascii_digit());
    let is_grouped = || digits.split(is_separator).skip(1).any(|it| it.len() == 3);
    digits.split(is_separator).all(is_group) && (digits.contains(',') || is_grouped())
}
