//! An output for each input, which `{}` in `--out` asks for.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::apart::{check_apart, check_not_searched, real};
use super::appender::size;
use crate::beside;
use crate::error::{JobError, OutError, cannot_write};
use crate::read::{Location, RootAccess, Source};
use crate::url;

/// The output of each source, in a folder that exists.
pub(crate) fn outputs(
    sources: &[Source],
    name: &Path,
    root: &RootAccess,
) -> Result<Vec<PathBuf>, JobError> {
    let outs: Vec<_> = sources.iter().map(|source| source.fill(name)).collect();
    let mut owners = HashMap::new();
    for (source, out) in sources.iter().zip(&outs) {
        if source.is_stdin() {
            return Err(OutError::Nameless.into());
        }
        if let Some(other) = owners.insert(real(out), source) {
            let [other, own] = [other, source].map(|own| url::shown(&own.path).into_owned());
            return Err(OutError::SharedOutput(other, own, out.clone()).into());
        }
    }
    refuse_inputs(sources, &outs, root)?;
    check_not_searched(&outs, sources)?;
    for folder in outs.iter().filter_map(|out| out.parent()) {
        fs::create_dir_all(folder).map_err(cannot_write(folder))?;
    }
    Ok(outs)
}

/// One input's output could be another input. Only files of one size are compared, as there may be
/// thousands.
fn refuse_inputs(sources: &[Source], outs: &[PathBuf], root: &RootAccess) -> Result<(), OutError> {
    let existing: Vec<_> = outs.iter().filter(|out| size(out) > 0).collect();
    let mut by_size = HashMap::<_, Vec<_>>::new();
    let paths = sources.iter().flat_map(Source::paths);
    for location in paths
        .filter(|_| !existing.is_empty())
        .flat_map(|path| Location::of(path, root))
    {
        by_size.entry(location.size()).or_default().push(location);
    }
    for out in existing {
        if let Some(alike) = by_size.get(&Some(size(out))) {
            check_apart(std::slice::from_ref(out), false, alike)?;
        }
    }
    Ok(())
}

/// Whether an earlier run has written to this output.
pub(crate) fn is_begun(out: &Path) -> bool {
    out.exists() || beside::of_state(out, beside::SPOOL).exists()
}
