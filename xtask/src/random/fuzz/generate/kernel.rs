//! Writes the kernel that a launch's recipe describes: its ids, parameters and pauses.

use fusion_core::neutral::{Fences, Query};
use fusion_core::{Axis, NdRange};
use fusion_plan::ScalarId;

use super::code::{
    Cell, Comparison, Int, Kernel, Node, Operator, Parameter, Pointer, Statement, Variable,
};
use super::memory::{ArrayId, Memory};
use super::recipe::{Launch, Pause};
use super::shape::{Numbering, Shape, Sweep};

/// What one launch hands to the next.
#[derive(Clone)]
pub struct State {
    pub memory: Memory,
    pub shape: Shape,
    pub sweep: Sweep,
    pub group: u64,
    pub groups: u64,
}

pub fn write(launch: &Launch, state: &mut State) -> Kernel {
    if let Some(shape) = &launch.shape {
        state.shape = shape.clone();
    }
    let bits = if launch.is_narrow { 32 } else { 64 };
    let mut writer = Writer {
        range: state.shape.range(state.group, state.groups),
        launch,
        state,
        bits,
        number: Variable { index: 0, bits },
        result: Variable { index: 1, bits: 32 },
        variables: vec![bits, 32],
        parameters: Vec::new(),
        cursors: 0,
        uses: Vec::new(),
        looks_at_groups: false,
        has_used_tile: false,
    };

    let mut seed = Int::constant(32, launch.salt);
    if let Some((query, axis)) = launch.observes {
        seed = seed.mix(writer.query(query, Axis::ALL[axis]));
    }
    let mut body = vec![
        writer.number.set(writer.numbering()),
        writer.result.set(seed),
    ];
    body.extend(writer.section(&launch.first, launch.more.is_empty()));
    for (index, (pause, section)) in launch.more.iter().enumerate() {
        body.extend(writer.pause(pause));
        body.extend(writer.section(section, index + 1 == launch.more.len()));
    }
    writer.finish(body)
}

/// A kernel in the making.
pub struct Writer<'a> {
    pub launch: &'a Launch,
    pub state: &'a mut State,
    pub range: NdRange,
    /// The width of an index.
    pub bits: u32,
    /// The work-item's number.
    pub number: Variable,
    /// What the sections so far have computed.
    pub result: Variable,
    pub parameters: Vec<Parameter>,
    pub cursors: usize,
    pub uses: Vec<Use>,
    variables: Vec<u32>,
    looks_at_groups: bool,
    has_used_tile: bool,
}

pub struct Use {
    pub array: ArrayId,
    pub cell: Cell,
    pub is_write: bool,
}

impl Writer<'_> {
    pub fn constant(&self, value: i64) -> Int {
        Int::constant(self.bits, value)
    }

    pub fn variable(&mut self, bits: u32) -> Variable {
        self.variables.push(bits);
        let index = self.variables.len() - 1;
        Variable { index, bits }
    }

    /// The position of a parameter, which is added unless the kernel has it.
    pub fn parameter(&mut self, parameter: Parameter) -> usize {
        let known = self.parameters.iter().position(|each| *each == parameter);
        known.unwrap_or_else(|| {
            self.parameters.push(parameter);
            self.parameters.len() - 1
        })
    }

    pub fn integer(&mut self, parameter: Parameter) -> Int {
        Int::new(32, Node::Parameter(self.parameter(parameter))).sign_extend(self.bits)
    }

    pub fn scalar(&mut self, scalar: ScalarId) -> Int {
        self.integer(Parameter::Scalar(scalar))
    }

    pub fn query(&mut self, query: Query, axis: Axis) -> Int {
        self.looks_at_groups |= query.is_about_groups();
        Int::new(64, Node::Query(query, axis)).resize(self.bits)
    }

    /// Ids along all axes as one number, with the last axis fastest.
    fn linear(&mut self, axes: &[Axis], size: Query, id: impl Fn(&mut Self, Axis) -> Int) -> Int {
        let mut number = id(self, axes[0]);
        for &axis in &axes[1..] {
            // Programs pass the width of an image about as often as they ask for it.
            let size = if size == Query::GlobalSize && self.launch.salt % 2 == 0 {
                self.integer(Parameter::Number(self.range.global()[axis.index()] as i64))
            } else {
                self.query(size, axis)
            };
            number = number.times(size).plus(id(self, axis));
        }
        number
    }

    fn slowest_first(&self) -> Vec<Axis> {
        let axes = &Axis::ALL[..self.range.dimensions()];
        axes.iter().rev().copied().collect()
    }

    pub fn local_number(&mut self) -> Int {
        let id = |writer: &mut Self, axis| writer.query(Query::LocalId, axis);
        self.linear(&self.slowest_first(), Query::LocalSize, id)
    }

    pub fn group_number(&mut self) -> Int {
        let id = |writer: &mut Self, axis| writer.query(Query::GroupId, axis);
        self.linear(&self.slowest_first(), Query::GroupCount, id)
    }

    /// The product of a size over all axes.
    pub fn total(&mut self, size: Query) -> Int {
        let first = self.query(size, Axis::X);
        (Axis::ALL[1..self.range.dimensions()].iter()).fold(first, |product, &axis| {
            product.times(self.query(size, axis))
        })
    }

    pub fn group_items(&self) -> i64 {
        self.range.group_items().unwrap_or(1) as i64
    }

    fn numbering(&mut self) -> Int {
        let numbering = self.state.shape.numbering;
        let mut axes = self.slowest_first();
        match numbering {
            Numbering::ByGroup => {
                let first = self.group_number().times(self.total(Query::LocalSize));
                return first.plus(self.local_number());
            }
            Numbering::Transposed => axes.reverse(),
            _ => {}
        }
        self.linear(&axes, Query::GlobalSize, |writer, axis| {
            let mut ask = |query| writer.query(query, axis);
            match numbering {
                Numbering::FromZero => ask(Query::GlobalId).minus(ask(Query::GlobalOffset)),
                Numbering::Blocks => {
                    (ask(Query::GroupId).times(ask(Query::LocalSize))).plus(ask(Query::LocalId))
                }
                _ => ask(Query::GlobalId),
            }
        })
    }

    fn pause(&mut self, pause: &Pause) -> Vec<Statement> {
        let is_parameter = match *pause {
            Pause::Nothing => return Vec::new(),
            Pause::Barrier(fences) => {
                self.looks_at_groups = true;
                return vec![Statement::Barrier(fences)];
            }
            Pause::Exchange { is_parameter, .. } | Pause::Sum { is_parameter } => is_parameter,
        };
        let tile = match is_parameter {
            true => Pointer::Parameter(self.parameter(Parameter::Tile)),
            false => Pointer::Tile,
        };
        let slot = |index: &Int| tile.clone().offset(Cell::WORD, index.clone());
        let barrier = || Statement::Barrier(Fences::from_flags(1));
        let (own, items) = (self.local_number(), self.group_items());

        // No barrier follows the last read of the tile, so a later stage may not simply reuse it.
        let mut body = Vec::from_iter(self.has_used_tile.then(barrier));
        self.has_used_tile = true;
        body.push(Statement::Store(slot(&own), Cell::WORD, self.result.get()));
        body.push(barrier());
        let taken = if let Pause::Exchange { map, .. } = *pause {
            let other = map.apply(&own, items, items, |scalar| self.scalar(scalar));
            other.apply(Operator::Remainder, items)
        } else {
            let distance = self.variable(self.bits);
            let (partner, twice) = (own.plus(distance.get()), distance.get().times(2));
            let adds = (own.apply(Operator::Remainder, twice.clone())).is(Comparison::Equal, 0);
            let adds = adds.apply(Operator::And, partner.is(Comparison::Less, items));
            let sum = (slot(&own).load(Cell::WORD)).mix(slot(&partner).load(Cell::WORD));
            let add = Statement::Store(slot(&own), Cell::WORD, sum);
            let round = vec![
                Statement::If(adds, vec![add], Vec::new()),
                barrier(),
                distance.set(twice),
            ];
            let goes_on = (distance.get()).is(Comparison::Less, self.total(Query::LocalSize));
            body.push(distance.set(self.constant(1)));
            body.push(Statement::While(goes_on, round));
            self.constant(0)
        };
        let taken = slot(&taken).load(Cell::WORD);
        body.push(self.result.set(self.result.get().mix(taken)));
        body
    }

    /// States only what is true of this launch, now that all of its accesses are known.
    fn finish(mut self, body: Vec<Statement>) -> Kernel {
        let uses = &self.uses;
        let is_written = |array| uses.iter().any(|each| each.is_write && each.array == array);
        let shares_memory = (body.iter())
            .any(|statement| matches!(statement, Statement::Barrier(fences) if fences.global));
        let is_annotated = self.launch.is_annotated && !shares_memory;

        let mut views: Vec<_> = (self.parameters.iter_mut())
            .filter_map(|parameter| match parameter {
                Parameter::Array(view) => Some(view),
                _ => None,
            })
            .collect();
        let arrays: Vec<_> = views.iter().map(|view| view.array).collect();
        for view in &mut views {
            let is_sole = arrays.iter().filter(|&&array| array == view.array).count() == 1;
            view.is_constant &= !is_written(view.array);
            view.is_readonly = is_annotated && !is_written(view.array);
            view.is_noalias = is_annotated && (is_sole || !is_written(view.array));
        }
        let puns = uses.iter().any(|written| {
            let differs = |other: &Use| other.array == written.array && other.cell != written.cell;
            written.is_write && uses.iter().any(differs)
        });

        Kernel {
            range: match self.looks_at_groups || self.state.shape.states_group {
                true => self.range,
                false => self.range.without_groups(),
            },
            parameters: self.parameters,
            variables: self.variables,
            cursors: self.cursors,
            body,
            has_helper: self.launch.has_helper,
            has_type_tags: is_annotated && !puns,
        }
    }
}
