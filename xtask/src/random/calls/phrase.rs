//! A phrase is a short run of commands, meant to become one window of the layer.
//!
//! Compiling a window costs a thousand times as much as running it. So most phrases come from a
//! small vocabulary, and a phrase fixes all that may decide a window's key: kernels, ranges,
//! integers, sizes, overlap, deaths, and the places where something may flush. The rest is chosen
//! anew each time that it is played.
//!
//! Half of a vocabulary are *twins*, which differ from another phrase in one respect. A layer whose
//! key leaves that respect out runs one twin's code for the other.

use fastrand::Rng;

use super::kernels::{self, Kernel, Origin, Parameter, Pattern};

/// Memory is allocated and divided in pages of this many 32-bit words.
pub const PAGE_WORDS: usize = 256;
pub const PAGE_BYTES: usize = 4 * PAGE_WORDS;

#[derive(Clone, Debug, PartialEq)]
pub struct Phrase {
    /// How many pages of each part its commands span.
    pub width: usize,
    pub roles: Vec<Role>,
    /// First the whole of each role, in their order. The others are sub-buffers or inner pointers.
    pub parts: Vec<Part>,
    pub actions: Vec<Action>,
}

/// An allocation that a phrase needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Role {
    pub storage: Storage,
    pub pages: usize,
    pub starts_defined: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Buffer,
    /// `CL_MEM_USE_HOST_PTR`
    HostPointer,
    /// `CL_MEM_ALLOC_HOST_PTR`
    HostAllocated,
    DeviceUsm,
    SharedUsm,
    HostUsm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub role: usize,
    pub pages: Pages,
}

/// Consecutive pages of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pages {
    pub first: usize,
    pub count: usize,
}

/// An index of `Phrase::parts`.
pub type PartId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Launch(Launch),
    Fill {
        to: PartId,
        span: Span,
        value: u32,
        pattern_bytes: usize,
    },
    Copy {
        to: PartId,
        from: PartId,
        span: Span,
    },
    Write(PartId),
    Release(PartId),
    /// Declares the contents undefined.
    Discard(PartId),
    /// Any call that observes something.
    Observe,
    /// Any call with wrong arguments.
    Misuse,
    /// A marker or a barrier.
    Order,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Launch {
    pub kernel: &'static Kernel,
    pub origin: Origin,
    pub range: Range,
    pub out: PartId,
    pub first: PartId,
    pub second: PartId,
    pub has_optional: bool,
    pub integer: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// An item for each word, in groups of the driver's choice.
    Free,
    Groups(usize),
    /// Without the first group of 64.
    Offset,
    /// Without the last three items.
    Ragged,
    Plane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Whole,
    /// Without some bytes at either end.
    Inner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Writes some bytes.
    Update,
    /// Writes every byte.
    Overwrite,
    /// Leaves every byte undefined.
    Discard,
}

impl Storage {
    pub fn is_usm(self) -> bool {
        matches!(self, Self::DeviceUsm | Self::SharedUsm | Self::HostUsm)
    }

    fn random(rng: &mut Rng, is_usm: bool) -> Self {
        match (is_usm, rng.u8(..12)) {
            (false, 0) => Self::HostPointer,
            (false, 1) => Self::HostAllocated,
            (false, _) => Self::Buffer,
            (true, 0 | 1) => Self::SharedUsm,
            (true, 2) => Self::HostUsm,
            (true, _) => Self::DeviceUsm,
        }
    }
}

impl Pages {
    pub fn all(count: usize) -> Self {
        Self { first: 0, count }
    }

    pub fn mask(self) -> u8 {
        ((1 << self.count) - 1) << self.first
    }

    pub fn start(self, count: usize) -> Self {
        Self { count, ..self }
    }
}

impl Access {
    /// The mask of the defined pages afterwards. Nothing, if it would read undefined ones.
    pub fn apply(self, pages: Pages, defined: u8) -> Option<u8> {
        match self {
            Self::Read => (pages.mask() & !defined == 0).then_some(defined),
            Self::Update => Some(defined),
            Self::Overwrite => Some(defined | pages.mask()),
            Self::Discard => Some(defined & !pages.mask()),
        }
    }

    fn writing(is_whole: bool) -> Self {
        if is_whole {
            Self::Overwrite
        } else {
            Self::Update
        }
    }
}

impl Action {
    /// The parts that it touches, with the reads first.
    pub fn accesses(&self) -> Vec<(PartId, Access)> {
        match *self {
            Self::Launch(launch) => {
                let kernel = launch.kernel;
                let has_first = kernel.takes(Parameter::First) || kernel.takes(Parameter::Pointers);
                let has_second = kernel.takes(Parameter::Second)
                    || kernel.takes(Parameter::Optional) && launch.has_optional;
                let reads = [
                    has_first.then_some(launch.first),
                    has_second.then_some(launch.second),
                    kernel.reads_output().then_some(launch.out),
                ];
                let is_whole = !matches!(launch.range, Range::Offset | Range::Ragged);
                let reads = reads.into_iter().flatten().map(|it| (it, Access::Read));
                (reads.chain([(launch.out, Access::writing(is_whole))])).collect()
            }
            Self::Fill { to, span, .. } => vec![(to, Access::writing(span == Span::Whole))],
            Self::Copy { to, from, span } => vec![
                (from, Access::Read),
                (to, Access::writing(span == Span::Whole)),
            ],
            Self::Write(to) => vec![(to, Access::Overwrite)],
            Self::Discard(part) => vec![(part, Access::Discard)],
            Self::Release(_) | Self::Observe | Self::Misuse | Self::Order => Vec::new(),
        }
    }
}

/// What the device offers.
#[derive(Clone, Copy)]
pub struct Features {
    pub usm: bool,
    pub il: bool,
}

pub fn vocabulary(rng: &mut Rng, size: usize, features: Features) -> Vec<Phrase> {
    let mut phrases: Vec<Phrase> = Vec::new();
    for index in 0..size {
        phrases.push(match phrases.last() {
            Some(last) if index % 2 == 1 => last.twin(rng, features),
            // Even a small vocabulary has both kinds of memory.
            _ => {
                let mut phrase =
                    Phrase::with_usm(rng, features, [0, 10, 0, 0, 5, 0][index / 2 % 6]);
                if index % 4 == 0 {
                    phrase.relaunch(rng, features);
                }
                phrase
            }
        });
    }
    phrases
}

impl Phrase {
    pub fn random(rng: &mut Rng, features: Features) -> Self {
        let usm_share = pick(rng, &[0, 0, 0, 0, 10, 5]);
        let mut phrase = Self::with_usm(rng, features, usm_share);
        if rng.bool() {
            phrase.relaunch(rng, features);
        }
        phrase
    }

    /// About so many tenths of its roles are USM, if the device has that.
    fn with_usm(rng: &mut Rng, features: Features, usm_share: u8) -> Self {
        let width = rng.usize(1..=2);
        let roles: Vec<_> = (0..rng.usize(3..=5))
            .map(|index| {
                let is_usm = rng.u8(..10) < usm_share && features.usm;
                Role {
                    storage: Storage::random(rng, is_usm),
                    pages: if rng.u8(..4) == 0 { 4 } else { width },
                    starts_defined: index == 0 || rng.bool(),
                }
            })
            .collect();
        let whole = |(role, it): (usize, &Role)| Part {
            role,
            pages: Pages::all(it.pages),
        };
        let mut parts: Vec<_> = roles.iter().enumerate().map(whole).collect();
        for (role, it) in roles.iter().enumerate().filter(|(_, it)| it.pages > width) {
            for _ in 0..rng.usize(..=2) {
                let pages = Pages {
                    first: rng.usize(..=it.pages - width),
                    count: width,
                };
                parts.push(Part { role, pages });
            }
        }
        let mut phrase = Self {
            width,
            roles,
            parts,
            actions: Vec::new(),
        };
        let length = rng.usize(3..=8);
        // Releases may leave nothing to go on with, so the tries are counted.
        for _ in 0..300 {
            phrase.actions.push(phrase.propose(rng, features));
            if !phrase.is_sound() {
                phrase.actions.pop();
            } else if phrase.actions.len() == length {
                break;
            }
        }
        phrase
    }

    /// Adds two launches of one kernel, and releases an input that only the second has. Chance alone
    /// hardly ever gives one kernel object two launches in a window.
    fn relaunch(&mut self, rng: &mut Rng, features: Features) {
        for _ in 0..1000 {
            let Action::Launch(first) = self.propose(rng, features) else {
                continue;
            };
            let (input, out) = (rng.usize(..self.parts.len()), rng.usize(..self.parts.len()));
            let second = Launch {
                first: input,
                out,
                ..first
            };
            let mut longer = self.clone();
            (longer.actions).extend([first, second].map(Action::Launch));
            longer.actions.push(Action::Release(input));
            // The result stays, so that a wrong one is seen.
            let is_telling =
                first.kernel.takes(Parameter::First) && ![first.first, out].contains(&input);
            if is_telling && longer.is_sound() {
                *self = longer;
                return;
            }
        }
    }

    /// A sound phrase that differs in one respect.
    pub fn twin(&self, rng: &mut Rng, features: Features) -> Self {
        loop {
            let mut twin = self.clone();
            twin.mutate(rng, features);
            if twin != *self && twin.is_sound() {
                return twin;
            }
        }
    }

    fn mutate(&mut self, rng: &mut Rng, features: Features) {
        let place = rng.usize(..self.actions.len());
        let part = rng.usize(..self.parts.len());
        let other = self.propose(rng, features);
        match (rng.u8(..10), &mut self.actions[place], other) {
            (0, ..) if part >= self.roles.len() => {
                let pages = self.roles[self.parts[part].role].pages;
                self.parts[part].pages.first = rng.usize(..=pages - self.width);
            }
            (1, ..) => self.actions.push(Action::Release(part)),
            (_, Action::Release(_) | Action::Discard(_), _) => {
                self.actions.remove(place);
            }
            (2, Action::Launch(it), _) if !it.kernel.takes(Parameter::Optional) => {
                it.integer ^= 1 << rng.u8(..32);
            }
            (2, Action::Launch(it), _) => it.has_optional ^= true,
            (3, Action::Launch(it), Action::Launch(other)) => it.origin = other.origin,
            (4, Action::Launch(it), Action::Launch(other)) => it.range = other.range,
            (5, Action::Launch(it), Action::Launch(other)) => it.kernel = other.kernel,
            (6, Action::Launch(it), _) => it.first = part,
            (7, Action::Launch(it), _) => it.out = part,
            (0..5, Action::Fill { value, .. }, _) => *value = rng.u32(..),
            (_, Action::Fill { span, .. } | Action::Copy { span, .. }, _) => {
                *span = pick(rng, &[Span::Whole, Span::Inner]);
            }
            _ => {}
        }
    }

    /// An action that may or may not be sound. It tends to read what was written last.
    fn propose(&self, rng: &mut Rng, features: Features) -> Action {
        let any = |rng: &mut Rng| rng.usize(..self.parts.len());
        let accesses = self.actions.iter().flat_map(Action::accesses);
        let touched: Vec<_> = accesses.map(|(part, _)| part).collect();
        let used = |rng: &mut Rng| rng.choice(&touched).copied().unwrap_or(0);
        let latest = |rng: &mut Rng| match touched.last() {
            Some(&part) if rng.u8(..4) > 0 => part,
            _ => any(rng),
        };
        let span = pick(rng, &[Span::Whole, Span::Whole, Span::Inner]);
        // A phrase starts with two launches, so that it has something to fuse.
        let choices = if self.actions.len() < 2 { 16 } else { 36 };
        match rng.u8(..choices) {
            0..16 => Action::Launch(Launch {
                kernel: match rng.u8(..5) {
                    0 if self.is_usm(0) => &kernels::INDIRECT,
                    _ => &kernels::ALL[rng.usize(..kernels::ALL.len())],
                },
                origin: match rng.u8(..8) {
                    0 | 1 => Origin::OtherOptions,
                    2 | 3 => Origin::Binary,
                    4 if features.il => Origin::Il,
                    _ => Origin::Source,
                },
                range: match rng.u8(..14) {
                    0 => Range::Groups(32),
                    1 => Range::Offset,
                    2 => Range::Ragged,
                    3 => Range::Plane,
                    4..9 => Range::Groups(64),
                    _ => Range::Free,
                },
                out: any(rng),
                first: latest(rng),
                second: any(rng),
                has_optional: rng.bool(),
                integer: pick(rng, &[0, 1, 12, 0x8000_0000, 0x9e37_79b9]),
            }),
            16..18 => Action::Fill {
                to: any(rng),
                span,
                value: pick(rng, &[0, 0x0102_0304, u32::MAX]),
                pattern_bytes: pick(rng, &[1, 2, 4, 4, 16]),
            },
            18..21 => Action::Copy {
                to: any(rng),
                from: latest(rng),
                span,
            },
            21 => Action::Write(any(rng)),
            22..30 => Action::Release(used(rng)),
            30..33 => Action::Discard(used(rng)),
            33 => Action::Observe,
            34 => Action::Misuse,
            _ => Action::Order,
        }
    }

    /// The pages of its role that an access to a part spans.
    pub fn extent(&self, part: PartId, access: Access) -> Pages {
        let pages = self.parts[part].pages;
        match access {
            Access::Discard => pages,
            _ => pages.start(self.width),
        }
    }

    /// Whether OpenCL defines all that it does.
    fn is_sound(&self) -> bool {
        let whole = |it: &Role| u8::from(it.starts_defined) * Pages::all(it.pages).mask();
        let mut defined: Vec<_> = self.roles.iter().map(whole).collect();
        let mut is_live = vec![true; self.parts.len()];
        for action in &self.actions {
            if !self.suits_its_parts(action) {
                return false;
            }
            for (part, access) in action.accesses() {
                let role = self.parts[part].role;
                match access.apply(self.extent(part, access), defined[role]) {
                    Some(mask) if is_live[part] => defined[role] = mask,
                    _ => return false,
                }
            }
            if let Action::Release(part) = *action {
                if !std::mem::take(&mut is_live[part]) {
                    return false;
                }
                // Inner pointers go with their allocation, and sub-buffers do not.
                for (is_live, other) in is_live.iter_mut().zip(&self.parts) {
                    *is_live &= !self.is_usm(part) || other.role != part;
                }
            }
        }
        !self.actions.is_empty()
    }

    fn suits_its_parts(&self, action: &Action) -> bool {
        let are_apart = |a: PartId, b: PartId| {
            let (a, b) = (self.parts[a], self.parts[b]);
            a.role != b.role || a.pages.mask() & b.pages.mask() == 0
        };
        match *action {
            Action::Launch(launch) => {
                let (kernel, out) = (launch.kernel, launch.out);
                let mut parts = action.accesses();
                parts.truncate(parts.len() - 1 - usize::from(kernel.reads_output()));
                let may_read = |part| are_apart(part, out) || part == out && kernel.runs_in_place();
                let has_groups = match (kernel.pattern, launch.range) {
                    (Pattern::Fixed, Range::Groups(size)) => size == 64,
                    (_, Range::Groups(_) | Range::Offset) => true,
                    (pattern, _) => !matches!(pattern, Pattern::Fixed | Pattern::Grouped),
                };
                let has_usm = self.is_usm(out) && self.is_usm(launch.first);
                parts.iter().all(|(part, _)| may_read(*part))
                    && has_groups
                    && (has_usm || !kernel.takes(Parameter::Pointers))
            }
            Action::Copy { to, from, .. } => {
                are_apart(to, from) && self.is_usm(to) == self.is_usm(from)
            }
            Action::Release(part) => !self.is_usm(part) || part < self.roles.len(),
            Action::Discard(part) => !self.is_usm(part),
            _ => true,
        }
    }

    fn is_usm(&self, part: PartId) -> bool {
        self.roles[self.parts[part].role].storage.is_usm()
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_opencl_leaves_undefined_is_not_sound() {
        let role = |pages, starts_defined| Role {
            storage: Storage::Buffer,
            pages,
            starts_defined,
        };
        let part = |role, first, count| Part {
            role,
            pages: Pages { first, count },
        };
        let copy = |to, from, span| Action::Copy { to, from, span };
        let (whole, inner) = (Span::Whole, Span::Inner);
        for (actions, expected) in [
            (vec![copy(1, 0, whole), copy(0, 1, whole)], true),
            (vec![copy(1, 0, inner), copy(0, 1, whole)], false),
            (vec![copy(0, 1, whole)], false),
            (vec![copy(2, 0, whole)], false),
            (vec![Action::Release(0), copy(1, 2, whole)], true),
            (vec![Action::Release(0), copy(1, 0, whole)], false),
            (vec![Action::Discard(2), copy(1, 0, whole)], true),
            (vec![Action::Discard(0), copy(1, 2, whole)], false),
        ] {
            let phrase = Phrase {
                width: 1,
                roles: vec![role(4, true), role(1, false)],
                parts: vec![part(0, 0, 4), part(1, 0, 1), part(0, 2, 1)],
                actions,
            };
            assert_eq!(phrase.is_sound(), expected, "{:?}", phrase.actions);
        }
    }
}
