//! The URL of an input, whose query or user info may be a token.
//!
//! Such a URL may be a chain like `simplecache::https://…`, or malformed, and no parser takes those.
//! By a slip, a token may also stand where a path should.

use std::borrow::Cow;
use std::path::Path;

use percent_encoding::percent_decode_str;
use sonic_client::settings::without_tokens;

use crate::endings;

/// A shorter value is no token, and hiding it everywhere would garble a message.
const SHORTEST_TOKEN: usize = 8;

/// Stands for what has been cut out of a URL.
const CUT: &str = "…";

/// The URL that `path` is, if it is one and no file has that name.
pub(crate) fn of(path: &Path) -> Option<&str> {
    (path.to_str()).filter(|name| name.contains("://") && !path.exists())
}

/// A path or a URL as messages and files may have it.
pub(crate) fn shown(path: &Path) -> Cow<'_, str> {
    match path.to_string_lossy() {
        url if url.contains("://") && !path.exists() => hide(&url).0.into(),
        name => match hide_in_name(&name) {
            hidden if hidden != name && !path.exists() => hidden.into(),
            _ => name,
        },
    }
}

/// Hides a name that may be a token, or a URL that has lost its scheme or a slash of it.
fn hide_in_name(name: &str) -> String {
    // Without a `=`, a `?` is more likely a pattern that matched no file.
    let (address, query) = match name.split_once('?') {
        Some((address, query)) if query.contains('=') => (address, format!("?{CUT}")),
        _ => (name, String::new()),
    };
    let (scheme, rest) = address.split_at(address.find(":/").map_or(0, |at| at + 2));
    let address = match split_user(rest) {
        (user, rest) if !scheme.is_empty() || user.contains(':') => [scheme, rest].concat(),
        _ => address.to_owned(),
    };
    // Many files of events are named by a UUID or a hash.
    if endings::has_any(&address) {
        address + &query
    } else {
        without_tokens(&address) + &query
    }
}

/// Takes the secrets of `path` out of a message, where a library may have re-encoded or split a URL.
pub(crate) fn scrub(message: &str, path: &Path) -> String {
    let Some(url) = of(path) else {
        return message.replace(&*path.to_string_lossy(), &shown(path));
    };
    let secrets = hide(url).1.into_iter();
    let values =
        secrets.flat_map(|secret| [secret].into_iter().chain(secret.split(['&', '=', ':'])));
    let mut message = message.to_owned();
    for value in values.filter(|value| value.len() >= SHORTEST_TOKEN) {
        let decoded = percent_decode_str(value).decode_utf8_lossy();
        message = message.replace(value, CUT).replace(&*decoded, CUT);
    }
    let words = message.split_inclusive(char::is_whitespace).map(|word| {
        let bare = word.trim_end();
        hide(bare).0 + &word[bare.len()..]
    });
    words.collect()
}

/// The text without its query and any user info, and the parts that were cut out.
fn hide(text: &str) -> (String, Vec<&str>) {
    let (address, query) = text.split_once('?').unwrap_or((text, ""));
    let mut parts = address.split("://");
    let (mut shown, mut secrets) = (parts.next().unwrap_or_default().to_owned(), Vec::new());
    for part in parts {
        let (user, rest) = split_user(part);
        secrets.push(user);
        shown.extend(["://", rest]);
    }
    if query.is_empty() {
        shown.push_str(&text[address.len()..]);
    } else {
        secrets.push(query);
        shown.extend(["?", CUT]);
    }
    (shown, secrets)
}

/// Divides what follows a scheme into the user info and the rest.
fn split_user(text: &str) -> (&str, &str) {
    let authority = text.split('/').next().unwrap_or_default();
    // What is no port is a password that goes on past a `/`, as a key of S3 may.
    let has_password = (authority.rsplit_once(':'))
        .is_some_and(|(_, port)| port.parse::<u16>().is_err() && !port.ends_with(']'));
    let at = authority
        .rfind('@')
        .or(text.find('@').filter(|_| has_password));
    at.map_or(("", text), |at| (&text[..at], &text[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_query_and_its_user() {
        for (given, expected) in [
            (
                "root://eos:1094//a.root?authz=t&x=1",
                "root://eos:1094//a.root?…",
            ),
            (
                "simplecache::https://me:p@ss@host/a.root",
                "simplecache::https://host/a.root",
            ),
            ("s3://key:se/cret@bucket/a.root", "s3://bucket/a.root"),
            ("https://[::1]/a@b.root", "https://[::1]/a@b.root"),
            ("https://host:80/a@b.root", "https://host:80/a@b.root"),
            ("local/what?.root", "local/what?.root"),
            ("https:/me:pw@host/a.root?authz=t", "https:/host/a.root?…"),
            ("me:pw@host:80/a.root?authz=t", "host:80/a.root?…"),
            ("run@cern/a.root", "run@cern/a.root"),
            ("7c9e6679-7425-40de-944b-e07fc1f90ae7", "<secret>"),
            (
                "7c9e6679-7425-40de-944b-e07fc1f90ae7.root",
                "7c9e6679-7425-40de-944b-e07fc1f90ae7.root",
            ),
        ] {
            assert_eq!(shown(Path::new(given)), expected);
        }
    }

    #[test]
    fn a_message_loses_a_token_in_each_form_that_libraries_give_it() {
        let url = Path::new("https://me:password1@host/a.root?authz=Bearer%20abc/defg&v=1");
        for (message, expected) in [
            (
                "403, url='https://host/a.root?authz=Bearer+abc%2Fdefg' here",
                "403, url='https://host/a.root?… here",
            ),
            (
                "no file /a.root?authz=Bearer abc/defg&v=1",
                "no file /a.root?…",
            ),
            ("password1 is wrong. Is it?", "… is wrong. Is it?"),
        ] {
            assert_eq!(scrub(message, url), expected);
        }
    }
}
