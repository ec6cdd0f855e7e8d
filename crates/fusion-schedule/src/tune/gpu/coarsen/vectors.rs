//! Joins the accesses that the lanes of a bundle make to neighbouring elements into vectors.
//!
//! A vector holds only elements that some lane accesses anyway, so it strays nowhere, and no byte
//! is loaded that was not before. An element that has been loaded is not loaded again:
//!
//! ```text
//! a[x - 1] + a[x] + a[x + 1], for x from 4t to 4t + 3:   a[4t - 1], a[4t .. 4t + 4], a[4t + 4]
//! ```

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Type, Value};
use fusion_prove::Affine;

use super::super::instructions::Access;
use crate::compilation::Compilation;

/// The widest access, and the alignment that buffers are taken to have.
pub(super) const WIDEST: u64 = 16;

/// The most elements in a vector.
pub(super) const LONGEST: u64 = 8;

/// One lane's part in a load or store.
pub(super) type Part<'ctx> = (Value<'ctx>, usize);

/// An element of a buffer, by the ids of a thread.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Element<'ctx> {
    pub param: usize,
    pub offset: Affine,
    pub ty: Type<'ctx>,
}

/// An access of a kernel, with its element in each lane where that is known.
pub(super) struct Bundled<'ctx> {
    pub instruction: Value<'ctx>,
    pub access: Access<'ctx>,
    pub elements: Vec<Option<Element<'ctx>>>,
}

/// How a lane's access is made when all lanes run.
pub(super) enum Form<'ctx> {
    /// As the element at this position of a vector, whose elements are those of these parts.
    Vector(usize, Vec<Part<'ctx>>),
    /// Not at all, since this earlier part has loaded the element, or stores it.
    Same(Part<'ctx>),
}

/// The forms of a kernel's accesses. A part that has none stays as it is.
pub(super) type Forms<'ctx> = HashMap<Part<'ctx>, Form<'ctx>>;

/// The elements that a thread holds, and the parts that loaded them.
pub(super) type Held<'ctx> = HashMap<Element<'ctx>, Part<'ctx>>;

/// Chooses forms for the accesses of one block, which starts with `held`.
pub(super) fn join<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    accesses: &[Bundled<'ctx>],
    held: &mut Held<'ctx>,
    forms: &mut Forms<'ctx>,
) {
    for (index, bundled) in accesses.iter().enumerate() {
        let (access, mut stored) = (&bundled.access, Held::new());
        // A load may take along what later ones need, up to a store that may change that.
        let later = (accesses[index + 1..].iter())
            .filter(|other| !access.is_store && other.access.may_share_array(cx, access))
            .take_while(|other| !other.access.is_store);
        let mut wanted = HashMap::new();
        for (element, part) in [bundled].into_iter().chain(later).flat_map(Bundled::parts) {
            wanted.entry(element).or_insert(part);
        }
        let done = if access.is_store {
            held.retain(|element, _| access.param.is_some_and(|param| param != element.param));
            &mut stored
        } else {
            &mut *held
        };
        for (element, part) in bundled.parts() {
            if let Some(&first) = done.get(element) {
                forms.extend((first != part).then_some((part, Form::Same(first))));
                continue;
            }
            let is_open = |it: &Element<'ctx>| wanted.contains_key(it) && !done.contains_key(it);
            let vector = widest_vector(element, access.bytes, is_open);
            let parts: Vec<_> = vector.iter().map(|it| wanted[it]).collect();
            if let Some(position) = parts.iter().position(|it| *it == part && parts.len() > 1) {
                forms.insert(part, Form::Vector(position, parts.clone()));
            }
            done.extend(vector.into_iter().zip(parts));
        }
    }
}

/// The parts whose elements come with another part's vector.
pub(super) fn carried<'ctx>(forms: &Forms<'ctx>) -> HashSet<Part<'ctx>> {
    let mut carried = HashSet::new();
    for (own, form) in forms {
        match form {
            Form::Vector(_, parts) => carried.extend(parts.iter().filter(|part| *part != own)),
            Form::Same(_) => carried.extend([own]),
        }
    }
    carried
}

impl<'ctx> Bundled<'ctx> {
    fn parts(&self) -> impl Iterator<Item = (&Element<'ctx>, Part<'ctx>)> {
        let elements = self.elements.iter().enumerate();
        elements.filter_map(|(lane, element)| Some((element.as_ref()?, (self.instruction, lane))))
    }
}

/// The longest aligned run of open elements around one, which may be that one alone.
fn widest_vector<'ctx>(
    element: &Element<'ctx>,
    bytes: i128,
    is_open: impl Fn(&Element<'ctx>) -> bool,
) -> Vec<Element<'ctx>> {
    // Only vectors of these lie in memory as their arrays do.
    let has_vectors =
        element.ty.is_float() || matches!(element.ty.int_bits(), Some(8 | 16 | 32 | 64));
    let lengths = (1..=LONGEST.ilog2()).rev().map(|power| 1 << power);
    let mut runs = lengths.filter_map(|length: i128| {
        let (width, offset) = (length * bytes, &element.offset);
        let is_aligned = || offset.is_multiple_of(bytes) && offset.step() % width == 0;
        (has_vectors && width <= WIDEST.into() && is_aligned()).then(|| {
            let start = offset.shifted(-offset.constant_term().rem_euclid(width));
            let at = |index| Element {
                offset: start.shifted(index * bytes),
                ..*element
            };
            (0..length).map(at).collect::<Vec<_>>()
        })
    });
    runs.find(|run| run.iter().all(&is_open))
        .unwrap_or_else(|| vec![element.clone()])
}
