//! The three requests.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Workload {
    /// One DeepMET event, 198 KB
    Deepmet,
    /// 16,000 FACILE channels, 3 MB
    Facile,
    /// One FACILE channel, 47 values
    Small,
}

/// An input, with the values from which every request starts.
pub(crate) struct Tensor {
    pub(crate) name: &'static str,
    pub(crate) shape: Vec<i64>,
    pub(crate) values: Vec<f32>,
}

impl Workload {
    pub(crate) const ALL: [Self; 3] = [Self::Deepmet, Self::Facile, Self::Small];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Deepmet => "deepmet",
            Self::Facile => "facile",
            Self::Small => "small",
        }
    }

    pub(crate) fn model(self) -> &'static str {
        match self {
            Self::Deepmet => "deepmet",
            Self::Facile | Self::Small => "facile_all_v2",
        }
    }

    pub(crate) fn entries(self) -> u16 {
        match self {
            Self::Deepmet | Self::Small => 1,
            Self::Facile => 16_000,
        }
    }

    pub(crate) fn reply_bytes(self) -> usize {
        match self {
            Self::Deepmet => 8,
            Self::Facile | Self::Small => 4 * usize::from(self.entries()),
        }
    }

    pub(crate) fn inputs(self) -> Vec<Tensor> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut tensor = |name, dims: &[i64]| {
            let shape = [&[self.entries().into()], dims].concat();
            let values = (0..shape.iter().product()).map(|_| random.f32()).collect();
            Tensor {
                name,
                shape,
                values,
            }
        };
        match self {
            Self::Deepmet => vec![
                tensor("input", &[4500, 8]),
                tensor("input_cat0", &[4500, 1]),
                tensor("input_cat1", &[4500, 1]),
                tensor("input_cat2", &[4500, 1]),
            ],
            Self::Facile | Self::Small => vec![tensor("input", &[47])],
        }
    }
}
