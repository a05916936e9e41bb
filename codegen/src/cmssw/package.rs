//! The name of a CMSSW package.

use std::fmt;
use std::str::FromStr;

/// `Subsystem/Package`. Both parts are safe as they are in C++, Python, XML and paths.
#[derive(Clone)]
pub(crate) struct PackageName(String);

impl PackageName {
    /// The name with another separator, as that of a library, a Python module or a guard has it.
    pub(crate) fn joined_by(&self, separator: &str) -> String {
        self.0.replace('/', separator)
    }
}

impl FromStr for PackageName {
    type Err = &'static str;

    /// Forgives the slash that a shell's completion leaves at the end.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_fit = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_uppercase())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !matches!(part, "False" | "None" | "True")
        };
        let name = text.strip_suffix('/').unwrap_or(text);
        match name.split_once('/') {
            Some((subsystem, package)) if is_fit(subsystem) && is_fit(package) => {
                Ok(Self(name.to_owned()))
            }
            _ => Err(
                "expected Subsystem/Package: two names that start with a capital letter \
                and that Python can import, such as RecoMET/DeepMet",
            ),
        }
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
