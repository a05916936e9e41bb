//! Makes a tagger's inputs from the features that its `preprocess.json` names.

use std::sync::Arc;

use arrow_schema::{DataType, Fields};
use sonic_client::preprocess::Features;
use sonic_client::untyped::{InputBatch, Model, OutputBatch, TensorSpec};
use sonic_client::{Datatype, Error, Result, with_sources};

use super::each_row;
use super::jets::{FeatureNames, JETS, Jets, SHAPE};
use super::names::lasting;
use super::{Results, fit};
use crate::columnar::items;
use crate::event::{Field, Problem, Seed};
use crate::product::Datum;
use crate::read::Decoded;
use crate::stage::{Mapping, Run};

pub(crate) struct ByFeature {
    features: Arc<Features>,
    names: FeatureNames,
    results: Results,
}

impl ByFeature {
    pub(crate) fn new(features: Features, results: Results) -> Self {
        let fields = lasting(features.names().chain([JETS]));
        let names = FeatureNames {
            fields,
            features: &fields[..fields.len() - 1],
            are_lists: None,
        };
        Self {
            features: Arc::new(features),
            names,
            results,
        }
    }
}

/// Checks a file's columns, and tells whether they hold lists of jets.
fn check(event: &Field, columns: &Fields) -> Result<bool, Problem> {
    let (jets, features) = event.members().split_last().expect("`jets` is a field");
    let spec = |feature: &Field| TensorSpec::new(feature.name(), Datatype::Fp32, SHAPE);
    let specs: Vec<_> = features.iter().map(spec).collect();
    let column = columns.find(&jets.column(""));
    match column.and_then(|(_, column)| items(column.data_type())) {
        Some(DataType::Struct(members)) => {
            fit::check("feature", jets.members(), &specs, members).map(|_| true)
        }
        _ if column.is_some() || jets.is_bound() => Ok(true),
        _ => fit::check("feature", features, &specs, columns),
    }
}

impl Mapping for ByFeature {
    type Event = Jets;
    /// Each event, or why it is a bad one.
    type Events = Vec<Result<Jets, String>>;
    type State = ();

    fn fields(&self) -> Field {
        let note = self.results.noter();
        Field::read_by(self.names)
            .checked_by(move |event, columns| check(event, columns).map(&note))
    }

    fn connected_to(&self, model: &Model) -> Result<Self> {
        Ok(Self {
            features: Arc::clone(&self.features),
            names: self.names,
            results: self.results.asked_of(model),
        })
    }

    fn seed(&self) -> impl Seed<Jets> {
        self.names
    }

    fn gather(&self, decoded: Decoded<Jets>) -> Self::Events {
        match decoded {
            Decoded::Each(events, _) => {
                if let Some(first) = events.iter().flatten().next() {
                    self.results.noter()(first.is_list);
                }
                let told = |event: Result<_>| event.map_err(|error| with_sources(&error));
                events.into_iter().map(told).collect()
            }
            Decoded::Rows(table, rows) => {
                let is_list = |name: &&str| table.lists(name) > SHAPE.len();
                let are_lists = Some(self.names.features.iter().any(is_list));
                let names = FeatureNames {
                    are_lists,
                    ..self.names
                };
                each_row(&table, rows, names)
            }
        }
    }

    fn fill(&self, events: &Self::Events, inputs: &mut InputBatch) -> ((), Vec<Result<usize>>) {
        let push = |event: &Result<Jets, String>| {
            let jets = &event
                .as_ref()
                .map_err(|problem| Error::event(problem.clone()))?
                .values;
            (self.features).extend(inputs, jets.len(), &|jet, feature| &jets[jet][feature])?;
            Ok(jets.len())
        };
        ((), events.iter().map(push).collect())
    }

    fn results(
        &self,
        events: &Self::Events,
        (): &(),
        run: Run<'_>,
        outputs: &OutputBatch,
    ) -> Vec<Result<Option<Datum>>> {
        let result = |(event, entries): (usize, _)| {
            let Ok(jets) = &events[event] else {
                return Ok(None);
            };
            // As in CMSSW, a jet with neither particles nor vertices scores 0 throughout.
            let is_empty = |jet: usize| jets.values[jet].iter().all(Vec::is_empty);
            (self.results.of(outputs, entries, jets.is_list, is_empty)).map(Some)
        };
        run.each().map(result).collect()
    }

    fn examples(&self) -> Vec<Datum> {
        self.results.examples()
    }
}
