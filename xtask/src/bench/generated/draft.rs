//! A plan under construction: a matrix of floats that motif after motif works on.
//!
//! Every value stays between 0 and about 1 however often the plan runs, since infinities and
//! denormals have speeds of their own.

use fastrand::Rng;
use fusion_plan::ElementType::{self, F32};
use fusion_plan::{Arg, BufferId, Init, Launch, Plan, Source, SourceKind, Temporary};

use super::cover::{Cover, Grid};

/// The least and the most elements of the matrix, before its rows are rounded up.
const ELEMENTS: std::ops::Range<u64> = 1_000_000..3_000_000;

const ROUND_WIDTHS: [u64; 6] = [64, 256, 512, 1024, 2048, 4096];
const RAGGED_WIDTHS: [u64; 6] = [100, 777, 1000, 1023, 1920, 3001];

pub struct Draft {
    pub random: Rng,
    pub plan: Plan,
    pub rows: u64,
    pub columns: u64,
    /// The matrix so far.
    pub current: BufferId,
    /// The program's habit, which most of its launches follow.
    habit: Cover,
    /// The buffers with a float for each element, which later launches may read again.
    matrices: Vec<BufferId>,
    /// Each kernel's name, and its text after that.
    kernels: Vec<(String, String)>,
    /// What the plan is made of, in words.
    pub shape: Vec<String>,
}

/// A kernel's parameter by name, and what is passed to it.
pub enum Parameter {
    In(&'static str, BufferId),
    Out(&'static str, BufferId),
    Int(&'static str, u64),
    Float(&'static str, Arg),
}

impl Draft {
    pub fn new(mut random: Rng) -> Self {
        let (widths, multiple) = match random.u8(..3) {
            0 => (RAGGED_WIDTHS, 1),
            1 => (RAGGED_WIDTHS, 16),
            _ => (ROUND_WIDTHS, 64),
        };
        let columns = widths[random.usize(..widths.len())];
        let rows = random.u64(ELEMENTS).div_ceil(columns);
        let mut draft = Self {
            habit: Cover::any(&mut random),
            random,
            plan: Plan::default(),
            rows: rows.next_multiple_of(multiple),
            columns,
            current: BufferId(0),
            matrices: Vec::new(),
            kernels: Vec::new(),
            shape: Vec::new(),
        };
        let input = draft.input(F32, draft.elements());
        draft.advance(input);
        draft.shape.push(format!("{}×{columns}", draft.rows));
        draft
    }

    pub fn elements(&self) -> u64 {
        self.rows * self.columns
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn one_in(&mut self, cases: u8) -> bool {
        self.random.u8(..cases) == 0
    }

    pub fn cover(&mut self) -> Cover {
        if self.one_in(4) {
            Cover::any(&mut self.random)
        } else {
            self.habit
        }
    }

    pub fn input(&mut self, ty: ElementType, elements: u64) -> BufferId {
        let name = format!("in{}", self.plan.buffers.len());
        let id = self.plan.add_buffer(name, ty, [elements]);
        self.plan.buffers[id.0].init = Init::Random(None);
        id
    }

    /// A new buffer, which is most often a temporary.
    pub fn output(&mut self, ty: ElementType, elements: u64) -> BufferId {
        let name = format!("b{}", self.plan.buffers.len());
        if self.one_in(4) {
            self.plan.add_buffer(name, ty, [elements])
        } else {
            self.plan.add_temporary(name, ty, [elements])
        }
    }

    pub fn matrix(&mut self) -> BufferId {
        self.output(F32, self.elements())
    }

    /// A second operand: an earlier matrix or a new input.
    pub fn other_matrix(&mut self) -> BufferId {
        match self.matrices.len() - 1 {
            earlier if earlier > 0 && self.random.bool() => {
                self.matrices[self.random.usize(..earlier)]
            }
            _ => self.input(F32, self.elements()),
        }
    }

    /// A number between 0 and 1, as a constant or a run-time scalar.
    pub fn weight(&mut self) -> Arg {
        let value = self.pick(&[0.25f32, 0.4, 0.75]);
        if self.random.bool() {
            return value.into();
        }
        let name = format!("s{}", self.plan.scalars.len());
        self.plan.add_scalar(name, value).into()
    }

    pub fn advance(&mut self, matrix: BufferId) {
        self.current = matrix;
        self.matrices.retain(|&it| it != matrix);
        self.matrices.push(matrix);
    }

    pub fn keep(&mut self, buffer: BufferId) {
        self.plan.buffers[buffer.0].temporary = Temporary::No;
    }

    /// Runs `statement` for each element `i`, in row `r` and column `c`.
    pub fn each(&mut self, name: &str, parameters: Vec<Parameter>, statement: &str) {
        self.each_of([self.rows, self.columns], name, parameters, statement);
    }

    /// The same over a matrix of another size.
    pub fn each_of(
        &mut self,
        size: [u64; 2],
        name: &str,
        parameters: Vec<Parameter>,
        statement: &str,
    ) {
        let cover = self.cover();
        let (grid, body) = cover.code(size, statement);
        self.launch_on(size, name, parameters, grid, &body);
        self.shape.push(format!("{name} ({cover})"));
    }

    /// Launches a kernel that works out its own indices, from `rows` and `cols`.
    pub fn launch(&mut self, name: &str, parameters: Vec<Parameter>, grid: Grid, body: &str) {
        self.launch_on([self.rows, self.columns], name, parameters, grid, body);
        if self.shape.last().is_none_or(|last| last != name) {
            self.shape.push(name.to_owned());
        }
    }

    fn launch_on(
        &mut self,
        [rows, columns]: [u64; 2],
        name: &str,
        mut parameters: Vec<Parameter>,
        grid: Grid,
        body: &str,
    ) {
        parameters.extend([
            Parameter::Int("rows", rows),
            Parameter::Int("cols", columns),
        ]);
        let parameters = parameters.into_iter().map(|it| self.declare(it));
        let (declarations, args): (Vec<_>, _) = parameters.unzip();
        let lines: String = body.lines().map(|it| format!("    {it}\n")).collect();
        let text = format!("({}) {{\n{lines}}}\n", declarations.join(", "));
        let known = self.kernels.iter().position(|it| it.1 == text);
        let index = known.unwrap_or_else(|| {
            let name = format!("{}_{}", name.replace([' ', '-'], "_"), self.kernels.len());
            self.kernels.push((name, text));
            self.kernels.len() - 1
        });
        let mut launch = Launch::new(&self.kernels[index].0, grid.global);
        (launch.local, launch.args) = (grid.local, args);
        self.plan.add_step(launch);
    }

    fn declare(&self, parameter: Parameter) -> (String, Arg) {
        let element = |id: BufferId| match self.plan.buffers[id.0].ty {
            ElementType::U8 => "uchar",
            ElementType::I16 => "short",
            ElementType::I32 => "int",
            ElementType::F16 => "half",
            ElementType::F32 => "float",
            ElementType::F64 => "double",
            other => unreachable!("no motif has a buffer of {other}"),
        };
        match parameter {
            Parameter::In(name, id) => (format!("global const {} *{name}", element(id)), id.into()),
            Parameter::Out(name, id) => (format!("global {} *{name}", element(id)), id.into()),
            Parameter::Int(name, value) => (format!("int {name}"), (value as i32).into()),
            Parameter::Float(name, arg) => (format!("float {name}"), arg),
        }
    }

    /// The plan, whose result is the matrix so far, and its shape in words.
    pub fn finish(mut self) -> (Plan, String) {
        self.keep(self.current);
        let kernels = self.kernels.iter();
        let kernels = kernels.map(|(name, text)| format!("kernel void {name}{text}"));
        let code = kernels.collect::<Vec<_>>().join("\n");
        (self.plan).add_source(Source::from_memory("kernels", SourceKind::OpenCl, code));
        (self.plan, self.shape.join(", "))
    }
}
