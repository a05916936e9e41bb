//! `sonic run`: a job on any model or recipe. `sonic check` is its start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sonic_client::{BoxError, Fallback, Settings};
use sonic_job::Job;
use sonic_job::host::{AnyModel, Hosted, LocalModel, ModelFlags, RecipeFlags, Scores, WithRecipe};
use sonic_schema::recipe::Recipe;
use sonic_schema::{Diagnostics, Tensor};

use crate::model::{Choices, Located};
use crate::recipe;

/// The job of a model that has been found, for a host that has loaded `library`.
#[must_use]
pub fn hosted(model: &Located, library: PathBuf) -> Hosted {
    Hosted::of_model(job, library, for_a_job(model, None))
}

/// The job of a recipe's file, for a host that has loaded `library`. It blocks.
///
/// # Errors
///
/// If the file cannot be read, or its model cannot be found.
pub fn hosted_recipe(
    path: &Path,
    settings: &Settings,
    library: PathBuf,
) -> Result<Hosted, Diagnostics> {
    let (recipe, model) =
        recipe::read(path, &RecipeFlags::default(), Choices::default(), settings)?;
    Ok(Hosted::of_model(
        job,
        library,
        for_a_job(&model, Some(recipe)),
    ))
}

/// The command `sonic check`. It has a `library` if a host has loaded that.
#[must_use]
pub fn check_command(library: Option<PathBuf>) -> Hosted {
    let job = || {
        Job::new("sonic check").about(
            "Checks a recipe against its model and any files, and prints its columns and results",
        )
    };
    let find = |flags: &_, settings: &_| find_for(flags, settings, true);
    Hosted::of_arguments(job, library, find).only_checking()
}

/// The command `sonic run`, for a host that has loaded `library`. Its arguments start with MODEL.
#[must_use]
pub fn run_command(library: PathBuf) -> Hosted {
    Hosted::of_arguments(job, Some(library), find)
}

/// Runs the command with no host, and gives the exit status.
pub(crate) fn main(args: Vec<OsString>) -> u8 {
    Hosted::of_arguments(job, None, find).run(args)
}

pub(crate) fn job() -> Job {
    Job::new("sonic run")
        .about("Runs a model or a recipe on events, and prints one JSON line for each, in order")
}

pub(crate) fn find(flags: &ModelFlags, settings: &Settings) -> Result<AnyModel, BoxError> {
    find_for(flags, settings, flags.recipe.entries)
}

fn find_for(
    flags: &ModelFlags,
    settings: &Settings,
    runs_nothing: bool,
) -> Result<AnyModel, BoxError> {
    let choices = Choices {
        max_batch_size: flags.max_batch_size,
        outputs: flags.outputs.clone(),
        preprocess: flags.preprocess.clone(),
        no_preprocess: flags.no_preprocess,
        no_labels: flags.no_labels,
        runs_nothing,
        ..Choices::default()
    };
    let found = if recipe::is_a_recipe(&flags.model) {
        let read = recipe::read(&flags.model, &flags.recipe, choices, settings);
        read.map(|(recipe, located)| (Some(recipe), located))
    } else {
        Located::find(&flags.model, settings, &choices)
            .and_then(|own| Ok((recipe::of_flags(&flags.recipe, &own.model)?, own)))
    };
    match found {
        Ok((recipe, located)) => Ok(for_a_job(&located, recipe)),
        // A job writes that first word itself.
        Err(problems) => Err(problems.to_string().trim_start_matches("error: ").into()),
    }
}

fn for_a_job(located: &Located, recipe: Option<Recipe>) -> AnyModel {
    let model = &located.model;
    let local = located.weights().map(|weights| {
        let (files, located) = (located.files(), located.clone());
        LocalModel {
            fallback: Arc::new(move |cores| {
                let mut server = located.local_server().expect("the weights are here");
                server.share_cores(cores);
                Arc::new(server)
            }),
            weights,
            files,
        }
    });
    AnyModel {
        signature: located.signature,
        features: model.preprocess.as_ref().map(sonic_recipe::features),
        scores: model.outputs.iter().map(scores).collect(),
        local,
        recipe: recipe.map(|recipe| WithRecipe {
            recipe,
            model: model.clone(),
        }),
    }
}

fn scores(output: &Tensor) -> Option<Scores> {
    let scores = output.scores.as_ref()?;
    Some(Scores {
        name: scores.method.clone(),
        labels: scores.labels().iter().map(|own| own.text.clone()).collect(),
        width: scores.width,
    })
}
