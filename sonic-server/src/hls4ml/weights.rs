//! Checks that a library will find its weights.
//!
//! A library reads its weights from text files at its first call, by a path that was fixed when it
//! was compiled. It ends the process if one is missing, and writes past its arrays if one is too
//! long. Text that is no number ends the process too, or quietly becomes a wrong weight.

use std::fs;
use std::path::{self, Path};

use super::project::Project;
use super::source::{self, Call, read_text};
use crate::error::Error;

const FOLDER: &str = "firmware/weights";

/// `image` is the contents of the library's file.
pub(super) fn check(project: &Project, image: &[u8]) -> Result<(), Error> {
    let folder = project.folder.join(FOLDER);
    let is_load = |call: &Call<'_>| call.function.ends_with("weights_from_txt");
    let loads: Vec<_> = source::calls(&project.layers).filter(is_load).collect();
    if loads.is_empty() {
        return Ok(());
    }
    for load in loads {
        let name = load.arguments.last().unwrap_or(&"");
        let file = folder.join(name.trim_matches('"'));
        let text = read_text(&file)?;
        let line = text.lines().next().unwrap_or_default();
        let refuse = |text: &str| Error::at(&file, format!("{:?} is not a weight", text.trim()));
        let found = count(load.function, line).map_err(refuse)?;
        let expected = load.template.last().unwrap_or(&"");
        if source::size(expected) != Some(found) {
            let reason = format!("it has {found} weights, but the network reads {expected}");
            return Err(Error::at(&file, reason));
        }
    }

    let real = fs::canonicalize(&folder).map_err(|error| Error::at(&folder, error))?;
    let compiled = compiled_path(image);
    let is_in_place = if let Some(compiled) = compiled {
        fs::canonicalize(compiled).is_ok_and(|path| path == real)
    } else {
        has_in_pieces(image, &real)
            || path::absolute(&folder).is_ok_and(|path| has_in_pieces(image, &path))
    };
    if is_in_place {
        return Ok(());
    }
    let elsewhere = compiled.unwrap_or("another folder").escape_debug();
    let reason = format!(
        "this project has been moved or copied, and its library reads the weights from {elsewhere}. \
         Compile it again where it is"
    );
    Err(Error::at(&project.folder, reason))
}

/// How many weights `function` reads from `line`, or else the first that it cannot read.
fn count<'a>(function: &str, line: &'a str) -> Result<usize, &'a str> {
    // A sparse weight is `{row, column, value}`, and a power of two is `{sign, exponent}`.
    let (weights, fields): (Vec<_>, _) = match function {
        "load_compressed_weights_from_txt" => (line.split('{').skip(1).collect(), 3),
        "load_exponent_weights_from_txt" => (line.split('{').skip(1).collect(), 2),
        _ => (line.split_terminator(',').collect(), 1),
    };
    for weight in &weights {
        let mut numbers = weight.trim_end_matches([' ', ',', '}']).split(',');
        if numbers.clone().count() != fields || numbers.any(|n| n.trim().parse::<f64>().is_err()) {
            return Err(weight);
        }
    }
    Ok(weights.len())
}

/// The path of the weights, if the library has it as one C string.
fn compiled_path(image: &[u8]) -> Option<&str> {
    let strings = image.split(|&byte| byte == 0);
    let mut paths =
        strings.filter(|text| text.starts_with(b"/") && text.ends_with(FOLDER.as_bytes()));
    paths.find_map(|text| str::from_utf8(text).ok())
}

/// g++ often drops the string, and builds it from constants of eight or sixteen bytes.
fn has_in_pieces(image: &[u8], path: &Path) -> bool {
    let (pieces, _) = path.as_os_str().as_encoded_bytes().as_chunks::<8>();
    let has = |piece: &[u8; 8]| image.windows(8).any(|window| window == piece);
    // A project that moved from `/home/me/p` to `/p` has every piece, within the longer path.
    let begins_the_path = |(at, window): (usize, &[u8])| {
        let before = image[..at].iter().rev();
        let mut text = before.take_while(|byte| !byte.is_ascii_control());
        pieces.first().is_some_and(|first| window == first) && !text.any(|&byte| byte == b'/')
    };
    image.windows(8).enumerate().any(begins_the_path) && pieces.iter().all(has)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_weight_must_have_all_its_numbers() {
        for (form, line, expected) in [
            ("", "0.5, -1e-3, 2", Ok(3)),
            ("", "0.5,, 2", Err("")),
            ("compressed_", "{ 0, 1, 0.5 }, { 2, 1, -1 }", Ok(2)),
            ("compressed_", "{ 0, 1, 0.5 }, { 2, 1", Err(" 2, 1")),
            ("exponent_", "{1, -3}, {0, 2}", Ok(2)),
            ("exponent_", "{1, -3}, {0, x}", Err("0, x}")),
        ] {
            let function = format!("load_{form}weights_from_txt");
            assert_eq!(count(&function, line), expected, "{line}");
        }
    }

    #[test]
    fn a_path_in_pieces_is_found_and_its_tail_is_not() {
        let image = b"\x01\xff/home/someone/project/firmware/weights\x01";
        assert_eq!(compiled_path(image), None);
        let has = |project: &str| has_in_pieces(image, &Path::new(project).join(FOLDER));
        assert!(has("/home/someone/project"));
        assert!(!has("/project") && !has("/someone/project") && !has("/home/someone/moved"));
    }
}
