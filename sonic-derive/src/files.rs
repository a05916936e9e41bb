//! The files that the options name.

use std::env;
use std::path::{self, Path, PathBuf};

use proc_macro2::TokenStream;
use quote::quote;

/// Resolves a path from the crate's folder, and spells it from rustc's, as rustc's messages do.
pub(crate) fn locate(written: &Path) -> PathBuf {
    let path = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(written);
    match env::current_dir().map(|here| path.strip_prefix(here)) {
        Ok(Ok(shorter)) if shorter.file_name().is_some() => shorter.to_owned(),
        _ => path,
    }
}

/// Makes cargo rebuild the crate when the file changes.
pub(crate) fn track(file: &Path) -> Option<TokenStream> {
    let file = path::absolute(file).ok()?;
    let file = file.to_str()?;
    Some(quote!(
        const _: &[u8] = ::core::include_bytes!(#file);
    ))
}
