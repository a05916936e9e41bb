//! `sonic call`: one request, whose outputs are printed as one line of JSON.

mod inputs;
mod npy;
mod wanted;

use std::path::PathBuf;

use clap::Args;
use futures_util::TryStreamExt;
use sonic_client::BoxError;
use sonic_client::untyped::{Model, Sequence, Signature};
use sonic_job::host::tool::{Argument, Arguments, ServerFlags, Tool};
use sonic_text::shell_word;

use self::inputs::InputError;
use crate::made_up::MadeUp;
use crate::model::{Choices, Located};
use crate::tool::{self, print};

#[derive(Args)]
#[command(
    mut_group("made_up", |group| group.requires("random")),
    after_help = "Examples:\n  \
        sonic call model.onnx 'x=[0.5, 1.5]'\n  \
        sonic call resnet image=cats.npy --server gpu1:8001\n  \
        sonic call resnet --random --batch 4 --server gpu1:8001"
)]
pub(crate) struct Call {
    /// A model's folder, an ONNX file, or with --server a name
    model: PathBuf,

    /// Each input, as one entry or as a batch of entries along a first axis
    #[arg(value_name = "NAME=FILE.npy|NAME=JSON")]
    inputs: Vec<String>,

    #[command(flatten)]
    servers: ServerFlags,

    /// Make up the inputs that are not given
    #[arg(long)]
    random: bool,

    /// Make up a batch of so many entries [default: as the given inputs have, or one entry]
    #[arg(long, value_name = "N", requires = "random")]
    batch: Option<usize>,

    #[command(flatten)]
    made_up: MadeUp,
}

#[derive(Debug, thiserror::Error)]
#[error("{problem}\n\n{wanted}")]
struct Misfit {
    problem: InputError,
    wanted: String,
}

impl Call {
    pub(crate) fn main(&self) -> u8 {
        let values = (self.inputs.iter()).filter_map(|word| Some(word.split_once('=')?.1.as_ref()));
        let paths = values.chain([self.model.as_path()]);
        tool::end(self.run(), &self.servers, paths)
    }

    fn run(&self) -> Result<(), BoxError> {
        let tool = Tool::new(&self.servers, &["allow_stand_in", "threads"])?;
        let mut settings = tool.settings().site_server()?;
        // A job's patience, from a file that is shared with it, would only delay the error.
        if !settings.is_set_by_flag("allowed_tries") && !settings.is_set_by_flag("retry_window") {
            settings = settings.allowed_tries(1);
        }
        let tensors_only = Choices {
            no_preprocess: true,
            no_labels: true,
            ..Choices::default()
        };
        let located = Located::find(&self.model, &settings, &tensors_only)?;
        let arguments = self.arguments(located.signature)?;
        let session = tool.connect(settings, located.signature, located.local_server())?;
        session.until_interrupted(request(&session.model, &arguments))?
    }

    fn arguments(&self, signature: &'static Signature) -> Result<Arguments, BoxError> {
        let misfit = |problem| Misfit {
            problem,
            wanted: wanted::describe(signature, &self.without_inputs()),
        };
        let mut given = inputs::read(signature, &self.inputs).map_err(misfit)?;
        if self.random {
            let batch = (self.batch).or_else(|| given.iter().flatten().find_map(Argument::batch));
            self.made_up.fill(signature, &mut given, batch)?;
        }
        inputs::require_all(signature, &given).map_err(misfit)?;
        Ok(Arguments::new(signature, given)
            .map_err(|why| misfit(InputError::Uneven(why.into())))?)
    }

    fn without_inputs(&self) -> String {
        let model = shell_word(&self.model.to_string_lossy());
        format!("sonic call {model}{}", self.servers.as_typed())
    }
}

/// A decoupled model gets a line for each response, and a sequence model a sequence of one step.
async fn request(model: &Model, arguments: &Arguments) -> Result<(), BoxError> {
    let (signature, inputs) = (model.signature(), arguments.to_batch(model)?);
    let show = |outputs| Ok(print(&arguments.to_json(model, &outputs)?)?);
    let mut responses = match (signature.decoupled, signature.sequence) {
        (false, None) => return show(model.infer(inputs, None).await?),
        (false, Some(_)) => return show(model.sequence().step(inputs, true).await?),
        (true, None) => model.infer_stream(inputs).await?,
        (true, Some(_)) => Sequence::step_stream(model.sequence(), inputs, true).await?,
    };
    while let Some(outputs) = responses.outputs.try_next().await? {
        show(outputs)?;
    }
    Ok(())
}
