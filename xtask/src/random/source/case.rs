//! From a recipe to a plan, its inputs, and what the language says of its results.

use fusion_plan::{
    Arg, BufferId, ElementType, Launch, Number, Plan, Source, SourceKind, Step, Temporary, Value,
};

use super::kernel::{Expression, Kernel, Parameter, Statement};
use super::known::Known;
use super::language::{MODES, Mode, Type};
use super::operation::{Family, Operation};
use super::recipe::{self, Operand, Output, Recipe, Term};
use super::shape::GROUP;
use crate::random::hardware::Hardware;

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub plan: Plan,
    /// The bytes that each buffer starts with.
    pub inputs: Vec<Vec<u8>>,
    /// What is known of each buffer after the plan. Only a result that a step writes has any.
    pub results: Vec<Vec<Known>>,
    /// Whether a work-item reads what another has written.
    pub has_hazard: bool,
    pub hardware: Hardware,
}

impl Case {
    /// `name` starts the names of the kernels, so that the sources of many cases can be joined.
    pub fn new(name: &str, recipe: &Recipe) -> Self {
        let mut builder = Builder {
            case: Self {
                hardware: recipe.hardware,
                ..Self::default()
            },
            length: recipe.length,
            seed: recipe.seed,
            contents: Vec::new(),
            written: Vec::new(),
            texts: Default::default(),
        };
        let first = builder.buffer(recipe.element);
        for (index, launch) in recipe.launches.iter().enumerate() {
            let mut newest = builder.written.iter().rev();
            let input = match launch.input {
                Some(ago) => newest.nth(ago),
                None => {
                    newest.find(|id| builder.contents[id.0].iter().any(|&it| it != Known::Open))
                }
            };
            let name = format!("{name}_{}{index}", launch.shape.name);
            builder.launch(&name, launch, input.copied().unwrap_or(first));
        }
        builder.finish()
    }
}

struct Builder {
    case: Case,
    length: usize,
    seed: u64,
    /// What is known of each buffer so far.
    contents: Vec<Vec<Known>>,
    /// The output of each launch so far.
    written: Vec<BufferId>,
    /// The source for each of [`MODES`].
    texts: [String; MODES.len()],
}

/// A kernel that is being put together, and its arguments after the output.
#[derive(Default)]
struct Draft {
    parameters: Vec<Parameter>,
    statements: Vec<Statement>,
    args: Vec<Arg>,
}

impl Draft {
    fn parameter(&mut self, ty: Type, values: Vec<Known>, arg: impl Into<Arg>) -> usize {
        self.parameters.push(Parameter { ty, values });
        self.args.push(arg.into());
        self.args.len() - 1
    }

    fn state(&mut self, ty: Type, expression: Expression) -> usize {
        self.statements.push(Statement { ty, expression });
        self.statements.len() - 1
    }
}

impl Builder {
    fn launch(&mut self, name: &str, recipe: &recipe::Launch, input: BufferId) {
        let mut draft = Draft::default();
        let (element, lanes) = (self.case.plan.buffers[input.0].ty, recipe.lanes);
        let mut ty = Type { element, lanes };
        let first = draft.parameter(ty, self.contents[input.0].clone(), input);
        draft.state(ty, Expression::Parameter(first));
        for term in &recipe.terms {
            let (operation, operands) = self.term(&mut draft, term, ty);
            ty = operation.result(ty);
            draft.state(ty, Expression::Operation(operation, operands));
        }
        let guard = (recipe.guard)
            .map(|guard| guard.map(|operand| self.parameter(&mut draft, operand, ty)));
        let output = self.output(&draft, recipe, ty.element);
        let kernel = Kernel {
            parameters: draft.parameters,
            statements: draft.statements,
            shape: recipe.shape,
            join: Operation::pick(Family::Join, recipe.join, ty),
            guard,
        };
        self.contents[output.0] = kernel.run(recipe.mode, &self.contents[output.0]);
        self.case.has_hazard |= !recipe.shape.is_elementwise && self.written.contains(&input);
        self.written.push(output);

        let elements = self.length / lanes;
        *self.text(recipe.mode) += &kernel.text(name, elements);
        if let Some(mode) = recipe.twin {
            *self.text(mode) += &kernel.text(&format!("{name}_twin"), elements);
        }
        let mut launch = Launch::new(name, [(recipe.shape.items)(elements) as u64]).arg(output);
        launch.args.extend(draft.args);
        launch.local = recipe.shape.has_groups.then(|| vec![GROUP as u64]);
        self.case.plan.add_step(launch);
    }

    fn text(&mut self, mode: &Mode) -> &mut String {
        let index = MODES.iter().position(|it| it == mode);
        &mut self.texts[index.expect("modes come from the table")]
    }

    /// An operation on the last statement, and the statements that are its operands.
    fn term(&mut self, draft: &mut Draft, term: &Term, ty: Type) -> (Operation, Vec<usize>) {
        let last = draft.statements.len() - 1;
        let (family, pick, others, is_swapped) = match *term {
            Term::Convert(conversion) => return (Operation::Convert(conversion), vec![last]),
            Term::Reinterpret => return (Operation::Reinterpret, vec![last]),
            Term::Expression {
                family,
                pick,
                others,
                is_swapped,
            } => (family, pick, others, is_swapped),
        };
        // What the driver's compiler can see to be undefined may take its whole kernel, or our
        // process. So a divisor is never computed, and a literal is never zero, NaN or infinite.
        let operation = Operation::pick(family, pick, ty);
        let mut operands = vec![last];
        for &other in &others[..operation.arity() - 1] {
            let mut earlier = (0..last).filter(|&it| draft.statements[it].ty.element == ty.element);
            let is_harmless = |pick| {
                let number = ty.edge(pick).to_f64();
                number != 0.0 && number.is_finite()
            };
            operands.push(match other {
                Operand::Literal(pick) if is_harmless(pick) => {
                    draft.state(ty, Expression::Literal(ty.edge(pick)))
                }
                Operand::Earlier(pick)
                    if !operation.divides()
                        && let Some(statement) = earlier.nth(pick) =>
                {
                    statement
                }
                _ => {
                    let parameter = self.parameter(draft, other, ty);
                    draft.state(ty, Expression::Parameter(parameter))
                }
            });
        }
        if is_swapped && operands.len() > 1 && (last == 0 || !operation.divides()) {
            operands.swap(0, 1);
        }
        (operation, operands)
    }

    fn parameter(&mut self, draft: &mut Draft, operand: Operand, ty: Type) -> usize {
        let element = ty.element;
        let typed = |pick| Value {
            number: ty.edge(pick),
            ty: Some(element),
        };
        let exact = |pick, count| vec![Known::Exact(ty.edge(pick)); count];
        let buffer = match operand {
            Operand::Literal(pick) | Operand::Constant(pick) => {
                return draft.parameter(ty, exact(pick, 1), typed(pick));
            }
            Operand::Scalar(pick) => {
                let name = format!("s{}", self.case.plan.scalars.len());
                let scalar = self.case.plan.add_scalar(name, typed(pick));
                return draft.parameter(ty, exact(pick, 1), scalar);
            }
            Operand::Buffer(pick) | Operand::Earlier(pick) => self.pick(element, pick, &draft.args),
            Operand::Filled(pick) => {
                let (buffer, value) = (self.temporary(element), ty.edge(pick));
                self.case.plan.add_step(Step::Fill { buffer, value });
                self.contents[buffer.0] = exact(pick, self.length);
                buffer
            }
            Operand::Copied(pick) => {
                let (from, to) = (self.pick(element, pick, &[]), self.temporary(element));
                self.case.plan.add_step(Step::Copy { from, to });
                self.contents[to.0] = self.contents[from.0].clone();
                to
            }
        };
        draft.parameter(ty, self.contents[buffer.0].clone(), buffer)
    }

    fn output(&mut self, draft: &Draft, recipe: &recipe::Launch, ty: ElementType) -> BufferId {
        match recipe.output {
            Output::Temporary => self.temporary(ty),
            Output::Result => self.buffer(ty),
            Output::Over(pick) if recipe.shape.is_elementwise => self.pick(ty, pick, &[]),
            Output::Over(pick) => self.pick(ty, pick, &draft.args),
        }
    }

    /// A buffer of this type that is none of `taken`.
    fn pick(&mut self, ty: ElementType, pick: usize, taken: &[Arg]) -> BufferId {
        let buffers = &self.case.plan.buffers;
        let newest = (0..buffers.len()).rev().map(BufferId);
        let mut fitting =
            newest.filter(|&id| buffers[id.0].ty == ty && !taken.contains(&id.into()));
        fitting.nth(pick).unwrap_or_else(|| self.buffer(ty))
    }

    fn temporary(&mut self, ty: ElementType) -> BufferId {
        let id = self.buffer(ty);
        self.case.plan.buffers[id.0].temporary = Temporary::Whole;
        id
    }

    /// A new buffer of ordinary values, edge values and arbitrary bits.
    fn buffer(&mut self, element: ElementType) -> BufferId {
        let (ty, index) = (Type { element, lanes: 1 }, self.contents.len());
        let mut random = fastrand::Rng::with_seed(self.seed ^ index as u64);
        let numbers: Vec<Number> = (0..self.length)
            .map(|_| match random.u8(..8) {
                0..3 => ty.edge(random.u16(..).into()),
                3 => ty.arbitrary(&mut random),
                _ => ty.ordinary(&mut random),
            })
            .collect();
        let bytes = numbers.iter().flat_map(|number| {
            let bits = number.to_bits(element).expect("a number of this type");
            bits.to_le_bytes().into_iter().take(element.size() as usize)
        });
        self.case.inputs.push(bytes.collect());
        self.contents
            .push(numbers.into_iter().map(Known::Exact).collect());
        (self.case.plan).add_buffer(format!("b{index}"), element, [self.length as u64])
    }

    fn finish(mut self) -> Case {
        let plan = &mut self.case.plan;
        for (mode, text) in MODES.iter().zip(self.texts) {
            if !text.is_empty() {
                let mut source = Source::from_memory(mode.name, SourceKind::OpenCl, text);
                source.options = mode.options.iter().map(|&it| it.to_owned()).collect();
                plan.add_source(source);
            }
        }
        for (index, mut known) in self.contents.into_iter().enumerate() {
            let id = BufferId(index);
            if !plan.launches().any(|it| it.args[1..].contains(&id.into()))
                || self.written.last() == Some(&id)
            {
                plan.buffers[index].temporary = Temporary::No;
            }
            if plan.buffers[index].temporary != Temporary::No || !self.written.contains(&id) {
                known.clear();
            }
            self.case.results.push(known);
        }
        self.case
    }
}
