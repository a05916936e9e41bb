//! The steps that evaluate a recipe.

use std::sync::atomic::AtomicUsize;

use sonic_schema::recipe::{CollectionId, NodeId, Operation};

/// A step's position in its plan. Its operands come before it.
pub(crate) type StepId = usize;

/// The [`Action::Loop`] whose items a step has a row for, or `None` for a step that has one row
/// or is stored.
pub(crate) type Frame = Option<StepId>;

pub(crate) struct Plan {
    pub(crate) steps: Vec<Step>,
    /// For each step, the last one that needs it. The results are needed for ever.
    pub(crate) last_uses: Vec<StepId>,
    /// For each event, its entries: the position of each in the list of `each`, and its item.
    pub(crate) entries: StepId,
    /// For each event, the list of `each`.
    pub(crate) all_items: StepId,
    /// For each event, the condition of `where`, and its node.
    pub(crate) filter: Option<(StepId, NodeId)>,
    /// For each entry, the values that the plan was made for.
    pub(crate) results: Vec<StepId>,
    /// How many events the next slice has, by the size of those before. No value depends on it.
    pub(crate) slice_len: AtomicUsize,
}

pub(crate) struct Step {
    pub(crate) action: Action,
    pub(crate) operands: Vec<StepId>,
    pub(crate) frame: Frame,
    /// The node that a fault is blamed on.
    pub(crate) node: NodeId,
}

/// What a step does. The operands are named in brackets.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    /// An operation of the recipe, on operands in the step's frame.
    Apply(Operation),
    /// Values that are not computed.
    Load(Load),
    /// (record, stored…) A field, with what is stored for each of these collections.
    Field(Vec<CollectionId>),
    /// (angle) A pair of the sine and the cosine, which cost no more than either.
    SineAndCosine,
    /// (list) The same lists, but not as a tuple.
    AsList,
    /// (list) The same lists, with each item after its position.
    Numbered,
    /// (list) The same lists, packed. Their items are the rows of a new frame.
    Loop,
    /// (loop) The loop's items, in its frame.
    Items,
    /// (value, loop) A value from around a loop, for each of its items.
    Repeat,
    /// (loop, value) The lists of a value that each item has.
    Collect,
    /// (loop, condition) The lists of the items that meet a condition.
    Filter,
    /// (loop, key) The lists in the order of their items' keys.
    Group,
    /// (group, key) At least those items of each list that have a key.
    Matches,
    /// For each entry, the record of its outputs.
    Answers,
}

/// Where stored values come from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Load {
    /// One list, of all events.
    Events,
    /// The values at a path, which lie in the array of this read. Any records are of this collection.
    Member(usize, Vec<String>, Option<CollectionId>),
    /// For each event, a record of this collection.
    Group(CollectionId),
    /// (column) For each event, as many records of this collection as the column has items.
    Gathered(CollectionId),
    /// (gathered, column) An item of the column for each record. These are the two columns' names.
    GatheredItems([String; 2]),
    /// (lists) Where each record is in its list.
    Positions,
    /// The output at this position.
    Output(usize),
}
