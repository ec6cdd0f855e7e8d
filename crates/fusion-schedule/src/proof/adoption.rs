//! The proof that a guest can adopt its host's index map.
//!
//! The guest's items are independent, so they may run in any order and place. One of its accesses,
//! the *key*, touches one element in each item. Some accesses of the host, the *sites*, touch the
//! same buffer. Wherever a site touches an element, the item of that element runs. That is right if:
//!
//! 1. The sites are made exactly when their footprints say, and touch no element twice.
//! 2. They touch the element of every item that writes anything.
//! 3. An item meets the host's accesses only in the work-item and the round that run it, and on the
//!    side of the site on which the whole guest was.

use std::rc::Rc;

use fusion_llvm::Opcode;
use fusion_prove::{Affine, Condition, Dim, Footprint, FootprintId, Interval, Inverse, Scope, Var};

use super::require;
use crate::Misfit;
use crate::compilation::Compilation;
use crate::graph::Node;
use crate::instance::{Adoption, Side};
use crate::summary::Access;
use crate::uses::{Region, Use};

/// The most copies of a guest in its host's code.
const MOST_COPIES: u32 = 64;

/// How many of the guest's accesses are tried as the key.
const MOST_KEYS: usize = 4;

/// Gives the adoption, and the key and the first site for its explanation.
pub(crate) fn prove_adoption<'n, 'ctx>(
    cx: &Compilation,
    host: &'n Node<'ctx>,
    guest: &'n Node<'ctx>,
    side: Side,
) -> Result<(Adoption, [&'n Use; 2]), Misfit> {
    let modes = host
        .instance()
        .modes
        .attributes()
        .zip(guest.instance().modes.attributes());
    let is_independent = guest.instance().is_self_contained()
        && guest.uses.iter().all(|each| each.region != Region::Output);
    require(is_independent, Misfit::NotIndependent)?;
    let suits = host.obstacle().is_none()
        && host.instance().summary.is_structured
        && modes.is_none_or(|(one, other)| one == other);
    require(suits, Misfit::NotUnderstood)?;
    // The access that hands a value over is the best key, since that value can stay in a register.
    let mut keys: Vec<_> = (guest.uses.iter())
        .filter(|key| simple(guest, key).is_some_and(|it| it.loops.is_empty()))
        .filter(|key| host.uses.iter().any(|site| site.overlaps(key)))
        .map(|key| {
            (
                !host
                    .uses
                    .iter()
                    .any(|site| site.overlaps(key) && hands_over(side, key, site)),
                key,
            )
        })
        .collect();
    keys.sort_by_key(|(is_other, key)| {
        (
            *is_other,
            std::cmp::Reverse(key.bytes.end - key.bytes.start),
        )
    });
    let mut furthest = Misfit::NoOwnElement;
    for (_, key) in keys.into_iter().take(MOST_KEYS) {
        let Some(inverse) = cx.prover.inverse(key.footprint) else {
            continue;
        };
        let pair = Pair {
            cx,
            host,
            guest,
            side,
            key,
            inverse: &inverse,
        };
        match pair.prove() {
            Ok(proved) => return Ok(proved),
            Err(misfit) => furthest = furthest.max(misfit),
        }
    }
    Err(furthest)
}

fn hands_over(side: Side, key: &Use, site: &Use) -> bool {
    match side {
        Side::Before => key.writes && site.reads,
        Side::After => key.reads && site.writes,
    }
}

/// The access of a use, if it is a plain `load` or `store`.
fn simple<'n, 'ctx>(node: &'n Node<'ctx>, each: &Use) -> Option<&'n Access<'ctx>> {
    let is_simple =
        |it: &&Access| it.instruction.is(Opcode::Load) || it.instruction.is(Opcode::Store);
    node.access(each)
        .filter(|_| each.is_plain)
        .filter(is_simple)
}

struct Pair<'p, 'n, 'ctx> {
    cx: &'p Compilation<'p, 'p>,
    host: &'n Node<'ctx>,
    guest: &'n Node<'ctx>,
    side: Side,
    key: &'n Use,
    inverse: &'p Rc<Inverse>,
}

#[derive(Clone, Copy)]
struct Site<'n> {
    each: &'n Use,
    /// How many of the key's elements it touches at once.
    elements: u32,
}

impl<'n> Pair<'_, 'n, '_> {
    fn prove(&self) -> Result<(Adoption, [&'n Use; 2]), Misfit> {
        let (sites, guard) = (self.sites()?, self.guard());
        self.check_coverage(&sites)?;
        let are_in_time = sites.iter().all(|&site| self.is_in_time(site, &guard));
        require(are_in_time, Misfit::OutOfOrder)?;
        let adoption = Adoption {
            guest: self.guest.instance().id,
            side: self.side,
            key: self.key.access.ok_or(Misfit::NoOwnElement)?,
            sites: (sites.iter())
                .map(|it| Some((it.each.access?, it.elements)))
                .collect::<Option<_>>()
                .ok_or(Misfit::NotOnceEach)?,
            forwards: (sites.iter())
                .all(|it| hands_over(self.side, self.key, it.each) && self.forwards(it.each)),
            guard: (!self.always_has_item(&sites, &guard)).then_some(guard),
            inverse: self.inverse.clone(),
        };
        Ok((adoption, [self.key, sites[0].each]))
    }

    /// The host's accesses that touch whole elements, and none that another has touched: the first
    /// to do so if the guest comes before, and otherwise the last.
    fn sites(&self) -> Result<Vec<Site<'n>>, Misfit> {
        let (prover, inverse) = (&self.cx.prover, self.inverse);
        let length = prover.footprint(self.key.footprint).length.as_constant();
        let length = length.ok_or(Misfit::NoOwnElement)?;
        let mut uses: Vec<_> = self
            .host
            .uses
            .iter()
            .filter(|it| it.overlaps(self.key))
            .collect();
        if self.side == Side::After {
            uses.reverse();
        }
        let (mut sites, mut copies) = (Vec::<Site>::new(), 0);
        for each in uses {
            let footprint = prover.footprint(each.footprint);
            let elements = match footprint.length.as_constant() {
                Some(bytes) if bytes == length => 1,
                Some(bytes) if length == inverse.stride && bytes % length == 0 => bytes / length,
                _ => continue,
            };
            let is_apart = |old: &Site| {
                !old.each.overlaps(each)
                    || prover.scope(old.each.footprint, each.footprint, None) == Scope::None
            };
            if let Some(access) = simple(self.host, each)
                && !footprint.mentions(&Var::is_opaque)
                && footprint
                    .offset
                    .shifted(-inverse.start)
                    .is_multiple_of(inverse.stride)
                && sites.iter().all(is_apart)
                && prover.meet_only_when_equal(each.footprint, each.footprint, &access.loops)
            {
                let elements = u32::try_from(elements).unwrap_or(u32::MAX);
                copies = elements
                    .checked_add(copies)
                    .filter(|&it| it <= MOST_COPIES)
                    .ok_or(Misfit::TooManyCopies)?;
                sites.push(Site { each, elements });
            }
        }
        require(!sites.is_empty(), Misfit::NotOnceEach)?;
        Ok(sites)
    }

    /// Which of the elements lead to an item of the guest that leads back to them.
    fn guard(&self) -> Condition {
        let (key, inverse) = (self.cx.prover.footprint(self.key.footprint), self.inverse);
        let element = Affine::var(
            Var::Id(Dim::X),
            Interval::new(0, i128::from(inverse.elements) - 1),
        );
        let back = key.offset.substituted(&|var, _| match var {
            Var::Id(dim) => Some(inverse.ids[dim.index()].clone()),
            _ => None,
        });
        let in_range = inverse.ids.iter().zip(key.shape).flat_map(|(id, size)| {
            [
                Condition::at_least(id, &0.into()),
                Condition::less(id, &i128::from(size).into()),
            ]
        });
        let leads_back =
            Condition::equal(&back, &element.times(inverse.stride).shifted(inverse.start));
        Condition::all(in_range.chain([leads_back]))
    }

    /// For each element of a site: its number, and whether that has an item, by the host's items.
    fn elements(&self, site: Site, guard: &Condition) -> impl Iterator<Item = (Affine, Condition)> {
        let (footprint, inverse) = (self.cx.prover.footprint(site.each.footprint), self.inverse);
        let first = footprint
            .offset
            .shifted(-inverse.start)
            .floor(inverse.stride);
        (0..site.elements).map(move |index| {
            let element = first.shifted(index.into());
            let has_item = Condition::all([
                Condition::at_least(&element, &0.into()),
                Condition::less(&element, &i128::from(inverse.elements).into()),
                guard.substituted(&|_, _| Some(element.clone())),
            ]);
            (element, has_item)
        })
    }

    fn always_has_item(&self, sites: &[Site], guard: &Condition) -> bool {
        sites.iter().all(|&site| {
            let footprint = self.cx.prover.footprint(site.each.footprint);
            (self.elements(site, guard))
                .all(|(_, has_item)| self.implies(footprint.shape, &footprint.when, &has_item))
        })
    }

    fn implies(&self, shape: [u64; 3], given: &Condition, claim: &Condition) -> bool {
        (self.cx.prover).is_never(shape, &given.clone().and(claim.not()))
    }

    /// That every item that may write is run.
    fn check_coverage(&self, sites: &[Site]) -> Result<(), Misfit> {
        let prover = &self.cx.prover;
        let key = prover.footprint(self.key.footprint);
        let has_element = key.when.without(&Var::is_opaque);
        let mut writes = self.guest.uses.iter().filter(|each| each.writes);
        let touched: Vec<_> = sites.iter().map(|site| site.each.footprint).collect();
        // The prover takes an access to stay in its buffer, which one that data may skip need not.
        let bytes = key
            .offset
            .interval()
            .plus(Interval::new(0, self.inverse.stride));
        let is_inside =
            has_element == key.when || Interval::new(0, key.limit.into()).contains(bytes);
        let have_elements = writes.all(|each| {
            let when = &prover.footprint(each.footprint).when;
            self.implies(key.shape, when, &has_element)
        });
        require(is_inside && have_elements, Misfit::NoOwnElement)?;
        if planted!(self.cx, SkipCoverage) {
            return Ok(());
        }
        let are_touched = prover.is_written(self.key.footprint, &touched);
        require(
            are_touched.ok_or(Misfit::ProofBudget)?,
            Misfit::NotAllTouched,
        )
    }

    /// Whether the items that run at a site keep their order with all that the host does.
    fn is_in_time(&self, site: Site, guard: &Condition) -> bool {
        let (prover, host) = (&self.cx.prover, self.host);
        let Some(at) = host.access(site.each) else {
            return false;
        };
        let key = prover.footprint(self.key.footprint);
        self.guest.uses.iter().all(|each| {
            let own = prover.footprint(each.footprint);
            let is_element = each.region == self.key.region
                && (&own.offset, &own.length) == (&key.offset, &key.length);
            // A site is one-to-one, so the element that it touches meets it in no other place.
            let mut others = (host.uses.iter()).filter(|other| {
                other.conflicts(each) && !(is_element && other.access == site.each.access)
            });
            others.all(|other| {
                let is_in_order = match self.side {
                    Side::Before => other.access >= site.each.access,
                    Side::After => other.access <= site.each.access,
                };
                let around = |id: &_| host.access(other).is_some_and(|it| it.loops.contains(id));
                let shared: Vec<_> = at.loops.iter().copied().filter(around).collect();
                self.elements(site, guard).all(|(element, has_item)| {
                    let moved = self.moved(&own, site, &element, has_item);
                    if is_in_order {
                        prover.meet_only_when_equal(moved, other.footprint, &shared)
                    } else {
                        prover.scope(moved, other.footprint, None) == Scope::None
                    }
                })
            })
        })
    }

    /// A footprint of the guest, by the host's items and rounds that run it.
    fn moved(
        &self,
        own: &Footprint,
        site: Site,
        element: &Affine,
        has_item: Condition,
    ) -> FootprintId {
        let (site, loops) = (
            self.cx.prover.footprint(site.each.footprint),
            self.host.instance().summary.loops.len(),
        );
        let mut moved = own.substituted(&|var, interval| match var {
            Var::Id(dim) => {
                Some(self.inverse.ids[dim.index()].substituted(&|_, _| Some(element.clone())))
            }
            Var::Counter(id) => Some(Affine::var(Var::Counter(id + loops), interval)),
            _ => None,
        });
        moved.when = Condition::all([moved.when, site.when.clone(), has_item]);
        moved.shape = site.shape;
        self.cx.prover.intern(moved)
    }

    /// Whether the key and a site surely see the same value.
    fn forwards(&self, site: &Use) -> bool {
        let mut writes =
            (self.guest.uses.iter()).filter(|each| each.writes && each.overlaps(self.key));
        match self.side {
            Side::Before => {
                writes.all(|each| each.access == self.key.access)
                    && (self.cx.prover).is_written(site.footprint, &[self.key.footprint])
                        == Some(true)
            }
            Side::After => {
                self.guest.instance().summary.is_structured
                    && writes.all(|each| each.access > self.key.access)
            }
        }
    }
}
