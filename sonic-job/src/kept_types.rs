//! One type for each kept column, in all the outputs of a job.

use std::sync::Arc;

use arrow_schema::{FieldRef, Fields};
use sonic_client::BoxError;

use crate::error::FileError;
use crate::read::{self, Extent, InputFile, Source, Wanted};
use crate::tabulate::Columns;

/// Gives `inputs` the types that hold the values of them all, and of the whole job's first file.
///
/// Unless it `has_every_input`, a process knows only that the others go by that file too. So it refuses
/// an input that needs more.
pub(crate) fn settle(
    inputs: &mut [InputFile],
    has_every_input: bool,
    whole_job: &[Source],
    wanted: &Arc<Wanted>,
) -> Result<(), FileError> {
    let mut typed: Vec<_> = inputs.iter_mut().collect();
    typed.retain(|own| !own.kept_types.is_empty());
    if typed.is_empty() || whole_job.is_empty() {
        return Ok(());
    }
    let first = read::representatives(whole_job, &wanted.root).take(1);
    let first = InputFile::all(first.collect(), Extent::default(), wanted).unwrap_or_default();
    let first = first.first().filter(|own| !own.kept_types.is_empty());
    let mut columns = Columns::new(&wanted.keep);
    let mut include = |input: &InputFile, is_bound_by: Option<&InputFile>| {
        let before = columns.schema().fields;
        let included = columns
            .include_kept(&input.kept_types)
            .map_err(BoxError::from);
        let checked = included.and_then(|()| match is_bound_by {
            Some(first) => refuse_wider(&before, &columns.schema().fields, first),
            None => Ok(()),
        });
        checked.map_err(|cause| FileError::KeptTypes(input.location.name().into(), cause))
    };
    first.map_or(Ok(()), |first| include(first, None))?;
    for input in &typed {
        include(input, first.filter(|_| !has_every_input))?;
    }
    let common = columns.schema().fields;
    for input in typed {
        input.kept_types = common.to_vec();
    }
    Ok(())
}

fn refuse_wider(before: &Fields, after: &Fields, first: &InputFile) -> Result<(), BoxError> {
    let differs = |(was, now): &(&FieldRef, &FieldRef)| was.data_type() != now.data_type();
    let Some((was, now)) = before.iter().zip(after).find(differs) else {
        return Ok(());
    };
    Err(format!(
        "{} needs {}, but all outputs have the {} of {}; name a file with the wider type first",
        sonic_text::quoted(was.name()),
        now.data_type(),
        was.data_type(),
        first.location.name()
    )
    .into())
}
