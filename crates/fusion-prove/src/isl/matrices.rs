//! Hands a [`System`] to isl as matrices, which is several times as quick as its parser.

use std::ffi::{CString, c_int, c_uint};

use super::sys::{self, DimType, Mat, Space};
use super::system::{Column, Formula, Row};
use super::{Query, Relation, System};

impl Query {
    /// `[x, y, z] -> [b]`. It has the run-time scalars as parameters.
    pub(crate) fn relate(&self, system: &System) -> Relation<'_> {
        let all = self.conjunction(system, &system.constraints);
        let hidden = system.hidden.len() as c_uint;
        self.own(isl!(sys::isl_map_project_out(
            all.copy(),
            DimType::Output,
            1,
            hidden
        )))
    }

    /// A fresh space whose outputs are the byte and then the hidden variables.
    fn space(&self, system: &System) -> *mut Space {
        let (params, outputs) = (
            system.scalars.len() as c_uint,
            1 + system.hidden.len() as c_uint,
        );
        let space = isl!(sys::isl_space_alloc(self.context(), params, 3, outputs));
        (0..)
            .zip(&system.scalars)
            .fold(space, |space, (position, var)| {
                let name = CString::new(format!("{var:?}")).unwrap_or_default();
                isl!(sys::isl_space_set_dim_name(
                    space,
                    DimType::Parameter,
                    position,
                    name.as_ptr()
                ))
            })
    }

    fn conjunction(&self, system: &System, parts: &[Formula]) -> Relation<'_> {
        let (mut equalities, mut inequalities, mut choices) = (Vec::new(), Vec::new(), Vec::new());
        let mut work: Vec<_> = parts.iter().collect();
        while let Some(part) = work.pop() {
            match part {
                Formula::Zero(row) => equalities.push(row),
                Formula::NotNegative(row) => inequalities.push(row),
                Formula::All(parts) => work.extend(parts),
                Formula::Any(parts) => choices.push(parts),
            }
        }
        let (equalities, inequalities) = (
            self.matrix(system, &equalities),
            self.matrix(system, &inequalities),
        );
        let plain = self.own(isl!(sys::isl_map_from_basic_map(
            sys::isl_basic_map_from_constraint_matrices(
                self.space(system),
                equalities,
                inequalities,
                DimType::Constant,
                DimType::Parameter,
                DimType::Input,
                DimType::Output,
                DimType::Quotient,
            )
        )));
        choices.into_iter().fold(plain, |all, parts| {
            let none = self.own(isl!(sys::isl_map_empty(self.space(system))));
            all.intersection(&parts.iter().fold(none, |any, part| {
                any.union(&self.conjunction(system, std::slice::from_ref(part)))
            }))
        })
    }

    /// A fresh matrix with a column for the constant, and then one for each of the space's.
    fn matrix(&self, system: &System, rows: &[&Row]) -> *mut Mat {
        let ids = 1 + system.scalars.len();
        let mut numbers = vec![0i128; ids + 4 + system.hidden.len()];
        let mut matrix = isl!(sys::isl_mat_alloc(
            self.context(),
            rows.len() as c_uint,
            numbers.len() as c_uint
        ));
        for (at, row) in (0..).zip(rows) {
            numbers.fill(0);
            numbers[0] = row.constant;
            for &(column, factor) in &row.terms {
                numbers[match column {
                    Column::Scalar(index) => 1 + index,
                    Column::Id(axis) => ids + axis,
                    Column::Byte => ids + 3,
                    Column::Hidden(index) => ids + 4 + index,
                }] += factor;
            }
            for (column, &number) in (0..).zip(&numbers) {
                matrix = if let Ok(small) = c_int::try_from(number) {
                    isl!(sys::isl_mat_set_element_si(matrix, at, column, small))
                } else {
                    let text = CString::new(number.to_string()).unwrap_or_default();
                    let value = isl!(sys::isl_val_read_from_str(self.context(), text.as_ptr()));
                    isl!(sys::isl_mat_set_element_val(matrix, at, column, value))
                };
            }
        }
        matrix
    }
}
