//! What CMSSW calls things, for the flags, the header and the scaffold.

mod module;
mod package;

pub(crate) use self::module::ModuleKind;
pub(crate) use self::package::PackageName;
