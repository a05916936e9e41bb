//! Refuses an entry that is too long for the network's memory.
//!
//! A network that relates every point of a list to every other needs memory for the square of its
//! length, and the process aborts if it runs out.

use sonic_schema::Config;

use crate::tensor::Tensor;

const PARAMETER: &str = "sonic.max_length";

/// The default is high because a network whose memory grows in proportion is refused too.
const DEFAULT: i64 = 50_000;

/// The longest that a variable dimension of a model's inputs may be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MaxLength {
    configured: Option<i64>,
    is_batching: bool,
}

impl MaxLength {
    pub(crate) fn of(config: &Config) -> Result<Self, String> {
        let configured = config.parameters().get(PARAMETER).map(|text| {
            let length = text.parse().ok().filter(|&length| length > 0);
            length.ok_or_else(|| {
                format!("the parameter `{PARAMETER}` is {text:?}, and not a whole number above 0")
            })
        });
        Ok(Self {
            configured: configured.transpose()?,
            is_batching: config.max_batch_size() > 0,
        })
    }

    /// `sent` is a shape that fits `tensor`.
    pub(crate) fn check(self, model: &str, tensor: &Tensor, sent: &[i64]) -> Result<(), String> {
        let is_default = self.configured.is_none();
        // Many configs have a first dimension of -1 in place of `max_batch_size`.
        let has_batch = self.is_batching || (is_default && tensor.shape.first() == Some(&-1));
        let entry = || tensor.shape.iter().zip(sent).skip(has_batch.into());
        // A plain run of numbers, such as a waveform, is seldom a list of points.
        if is_default && entry().filter(|&(_, &size)| size > 1).count() < 2 {
            return Ok(());
        }
        let most = self.configured.unwrap_or(DEFAULT);
        match entry().find(|&(&dim, &size)| dim == -1 && size > most) {
            None => Ok(()),
            Some((_, length)) => Err(format!(
                "input '{}' for model '{model}' is too large: it has a variable dimension of \
                 {length}, and the limit is {most}. If there is memory for it, set `parameters \
                 {{ key: \"{PARAMETER}\" value {{ string_value: \"{length}\" }} }}` in the \
                 model's config.pbtxt",
                tensor.name
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use sonic_proto::Datatype;

    use super::*;

    #[test]
    fn the_default_is_on_lists_of_points_and_a_configs_limit_is_on_all_its_dims() {
        // The last two say if it is taken by default, and with a limit of 1,000.
        for (is_batching, shape, sent, taken) in [
            (true, &[-1, 2, -1][..], &[1, 2, 50_000][..], [true, false]),
            (true, &[-1, 2, -1], &[1, 2, 50_001], [false, false]),
            (true, &[-1, -1, 2], &[1, 60_000, 2], [false, false]),
            (false, &[2, -1], &[2, 60_000], [false, false]),
            (true, &[-1, -1, -1, 3], &[1, 640, 640, 3], [true, true]),
            (true, &[-1, 3, -1, -1], &[1, 3, 3000, 4000], [true, false]),
            (true, &[-1, 1, -1], &[8, 1, 480_000], [true, false]),
            (true, &[-1, 60_000, -1], &[60_000, 60_000, 2], [true, true]),
            (false, &[-1, 47], &[60_000, 47], [true, false]),
            (false, &[-1], &[60_000], [true, false]),
        ] {
            let tensor = Tensor {
                name: "x".to_owned(),
                datatype: Datatype::Fp32,
                shape: shape.to_vec(),
                reshape: None,
                optional: false,
                emulated: false,
                own_converter: None,
            };
            let found = [None, Some(1000)].map(|configured| {
                let limit = MaxLength {
                    configured,
                    is_batching,
                };
                limit.check("m", &tensor, sent).is_ok()
            });
            assert_eq!(found, taken, "{sent:?} for {shape:?}");
        }
    }
}
