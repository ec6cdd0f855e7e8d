//! Which item touches each element: the inverse of an access's index map.
//!
//! The ids are cut into [digits](super::digits). If each stride then reaches past all the smaller ones
//! together, division reads the digits back from an element's number:
//!
//! ```text
//! t[i + i / 10]       with i = 10q + r, touches the element e = 11q + r
//!                     so q = e / 11 and r = e % 11
//!                     and the item is i = 10 * (e / 11) + e % 11
//! ```
//!
//! isl checks the result, so nothing rests on the construction being right.

use std::rc::Rc;

use super::digits::{Digits, Places, guarded_ids};
use super::{FootprintId, Prover};
use crate::{Affine, Condition, Dim, Footprint, Interval, Var};

/// Which item touches each element, for an access in which no two items touch the same one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inverse {
    /// The byte at which element 0 starts. It may lie outside the buffer if no item touches it.
    pub start: i128,
    /// The bytes from one element to the next: at least the access's length.
    pub stride: i128,
    /// Every item that makes the access touches one element below this.
    pub elements: u64,
    /// The ids of the item that touches an element, whose number is `Var::Id(Dim::X)` here. For an
    /// element that no item touches they may be anything.
    pub ids: [Affine; 3],
}

impl Prover {
    /// Which item touches each element, if the length is constant, the offset depends only on the
    /// ids, and the items for which `when` can hold are proved to touch different elements.
    pub fn inverse(&self, id: FootprintId) -> Option<Rc<Inverse>> {
        self.inverses.get(id, || {
            let footprint = self.footprint(id).possible();
            let length = footprint.length.as_constant().filter(|&bytes| bytes > 0)?;
            if footprint.offset.mentions(&|var| !matches!(var, Var::Id(_))) {
                return None;
            }
            // Digits that count from 0 give the simplest ids. Only if those overlap is isl asked
            // which values the guards let through.
            let roughly = |digit: &Affine| digit.interval();
            let exactly = |digit: &Affine| {
                self.bounds(footprint.shape, &footprint.when, digit)
                    .unwrap_or_else(|| digit.interval())
            };
            let attempt = |bounds: &dyn Fn(&Affine) -> Interval| {
                let digits = Digits::cut(&footprint.offset, guarded_ids(&footprint), bounds)?;
                read_back(digits, length).filter(|inverse| self.inverts(inverse, &footprint))
            };
            attempt(&roughly).or_else(|| attempt(&exactly)).map(Rc::new)
        })
    }

    /// Whether every item that makes the access is proved to touch an element that leads back to it.
    fn inverts(&self, inverse: &Inverse, footprint: &Footprint) -> bool {
        let bytes = footprint.offset.shifted(-inverse.start);
        let element = bytes.floor(inverse.stride);
        let leads_back = Dim::ALL.map(|dim| {
            let found = inverse.ids[dim.index()].substituted(&|_, _| Some(element.clone()));
            Condition::equal(&found, &footprint.id(dim))
        });
        let is_element = [
            Condition::equal(&bytes, &element.times(inverse.stride)),
            Condition::at_least(&element, &0.into()),
            Condition::less(&element, &i128::from(inverse.elements).into()),
        ];
        is_element.iter().chain(&leads_back).all(|claim| {
            let broken = footprint.when.clone().and(claim.not());
            self.is_never(footprint.shape, &broken)
        })
    }
}

/// The ids as the digits of an element's number, if the strides keep the elements apart.
fn read_back(mut digits: Digits, length: i128) -> Option<Inverse> {
    let places = Places::apart(&digits.offset, length)?;
    let element = Affine::var(Var::Id(Dim::X), Interval::new(0, places.count - 1));
    digits.replace(&places.digits(element));
    let ids = Dim::ALL.map(|dim| digits.values[&Var::Id(dim)].clone());
    // A digit that is left makes no difference to the offset.
    if ids.iter().any(Affine::has_opaque) {
        return None;
    }
    Some(Inverse {
        start: places.start,
        stride: places.stride,
        elements: places.count.try_into().ok()?,
        ids,
    })
}
