//! `sonic run`: a job on any model, each of whose inputs comes from the column of its name.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use sonic_client::{BoxError, Fallback, Settings};
use sonic_job::Job;
use sonic_job::host::{AnyModel, Hosted, LocalModel, ModelFlags, Scores};
use sonic_schema::Tensor;

use crate::model::{Choices, Located};

/// The job of a model that has been found, for a host that has loaded `library`.
#[must_use]
pub fn hosted(model: &Located, library: PathBuf) -> Hosted {
    Hosted::of_model(job, library, for_a_job(model))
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

fn job() -> Job {
    Job::new("sonic run")
        .about("Runs a model on events, and prints one JSON line for each, in order")
}

fn find(flags: &ModelFlags, settings: &Settings) -> Result<AnyModel, BoxError> {
    let choices = Choices {
        max_batch_size: flags.max_batch_size,
        outputs: flags.outputs.clone(),
        preprocess: flags.preprocess.clone(),
        no_preprocess: flags.no_preprocess,
        no_labels: flags.no_labels,
    };
    match Located::find(&flags.model, settings, &choices) {
        Ok(located) => Ok(for_a_job(&located)),
        // A job writes that first word itself.
        Err(problems) => Err(problems.to_string().trim_start_matches("error: ").into()),
    }
}

fn for_a_job(located: &Located) -> AnyModel {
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
