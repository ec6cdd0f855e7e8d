//! Spells rustdoc's types, bounds and generics as Rust, with public paths.

use anyhow::{Context, Result, bail};
use rustdoc_types::{
    AssocItemConstraintKind, Crate, GenericArg, GenericArgs, GenericBound, GenericParamDef,
    GenericParamDefKind, Generics, Path, Term, TraitBoundModifier, Type, WherePredicate,
};

use super::exports::Exports;

#[derive(Clone, Copy)]
pub struct Syntax<'a> {
    pub exports: &'a Exports<'a>,
    /// The crate whose ids these are.
    pub krate: &'a Crate,
    /// What to write for `Self`.
    pub this: &'a str,
    /// What to write for an elided lifetime.
    pub elided: &'a str,
}

/// Spells each of `items`, and joins them.
pub fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    spell: impl FnMut(T) -> Result<String>,
) -> Result<String> {
    let words: Vec<_> = items.into_iter().map(spell).collect::<Result<_>>()?;
    Ok(words.join(separator))
}

/// `text` between `open` and `close`, or nothing if it is empty.
pub fn around(open: &str, text: &str, close: &str) -> String {
    match text {
        "" => String::new(),
        _ => format!("{open}{text}{close}"),
    }
}

impl Syntax<'_> {
    pub fn ty(self, ty: &Type) -> Result<String> {
        Ok(match ty {
            Type::ResolvedPath(path) => self.path(path, &[])?,
            Type::Generic(name) if name == "Self" => self.this.to_owned(),
            Type::Primitive(name) if name == "never" => "!".to_owned(),
            Type::Generic(name) | Type::Primitive(name) => name.clone(),
            Type::Tuple(types) if types.len() == 1 => format!("({},)", self.types(types)?),
            Type::Tuple(types) => format!("({})", self.types(types)?),
            Type::Slice(element) => format!("[{}]", self.ty(element)?),
            Type::Array { type_, len } => format!("[{}; {len}]", self.ty(type_)?),
            Type::ImplTrait(bounds) => format!("impl {}", self.bounds(bounds)?),
            Type::DynTrait(object) => {
                let traits = join(&object.traits, " + ", |it| {
                    Ok(binder(&it.generic_params) + &self.path(&it.trait_, &[])?)
                })?;
                let lifetime = object.lifetime.as_deref().map(|it| self.lifetime(it));
                format!("dyn {traits}{}", around(" + ", lifetime.unwrap_or(""), ""))
            }
            Type::RawPointer { is_mutable, type_ } => {
                let access = if *is_mutable { "mut" } else { "const" };
                format!("*{access} {}", self.pointee(type_)?)
            }
            Type::BorrowedRef {
                lifetime,
                is_mutable,
                type_,
            } => {
                let lifetime = match self.lifetime(lifetime.as_deref().unwrap_or("'_")) {
                    "'_" => String::new(),
                    named => format!("{named} "),
                };
                let access = if *is_mutable { "mut " } else { "" };
                format!("&{lifetime}{access}{}", self.pointee(type_)?)
            }
            Type::FunctionPointer(function) => {
                let signature = &function.sig;
                let inputs = signature.inputs.iter().map(|(_, ty)| ty);
                let call = self.call(inputs, signature.output.as_ref())?;
                format!("{}fn{call}", binder(&function.generic_params))
            }
            Type::QualifiedPath {
                name,
                self_type,
                trait_: Some(of),
                ..
            } => format!(
                "<{} as {}>::{name}",
                self.ty(self_type)?,
                self.path(of, &[])?
            ),
            _ => bail!("cannot spell the type {ty:?}"),
        })
    }

    fn types<'t>(self, types: impl IntoIterator<Item = &'t Type>) -> Result<String> {
        join(types, ", ", |ty| self.ty(ty))
    }

    /// A type as it may stand after `&`.
    pub fn pointee(self, ty: &Type) -> Result<String> {
        let text = self.ty(ty)?;
        let is_sum = matches!(ty, Type::DynTrait(_) | Type::ImplTrait(_));
        Ok(if is_sum { format!("({text})") } else { text })
    }

    fn lifetime<'l>(&'l self, name: &'l str) -> &'l str {
        if name == "'_" { self.elided } else { name }
    }

    /// `(A, B) -> C`, in which lifetimes are elided afresh.
    fn call<'t>(
        self,
        inputs: impl IntoIterator<Item = &'t Type>,
        output: Option<&Type>,
    ) -> Result<String> {
        let inner = Self {
            elided: "'_",
            ..self
        };
        let output = around(" -> ", &inner.types(output)?, "");
        Ok(format!("({}){output}", inner.types(inputs)?))
    }

    /// A path with its generic arguments, and `more` after those.
    pub fn path(self, path: &Path, more: &[String]) -> Result<String> {
        let name = (self.exports.path(self.krate, path.id))
            .with_context(|| format!("`{}` has no public path", path.path))?;
        let mut words = Vec::new();
        match path.args.as_deref() {
            Some(GenericArgs::Parenthesized { inputs, output }) => {
                return Ok(name + &self.call(inputs, output.as_ref())?);
            }
            Some(GenericArgs::AngleBracketed { args, constraints }) => {
                for arg in args {
                    words.push(match arg {
                        GenericArg::Lifetime(name) => self.lifetime(name).to_owned(),
                        GenericArg::Type(ty) => self.ty(ty)?,
                        GenericArg::Const(constant) => constant.expr.clone(),
                        GenericArg::Infer => "_".to_owned(),
                    });
                }
                for constraint in constraints {
                    let name = &constraint.name;
                    words.push(match &constraint.binding {
                        AssocItemConstraintKind::Equality(Term::Type(ty)) => {
                            format!("{name} = {}", self.ty(ty)?)
                        }
                        AssocItemConstraintKind::Constraint(bounds) => {
                            format!("{name}: {}", self.bounds(bounds)?)
                        }
                        other => bail!("cannot spell the constraint {other:?}"),
                    });
                }
            }
            Some(other) => bail!("cannot spell the arguments {other:?}"),
            None => {}
        }
        words.extend_from_slice(more);
        Ok(name + &around("<", &words.join(", "), ">"))
    }

    pub fn bounds(self, bounds: &[GenericBound]) -> Result<String> {
        join(bounds, " + ", |bound| match bound {
            GenericBound::TraitBound { trait_, .. }
                if let Some(sealed) = self.exports.sealed_by(self.krate, trait_.id) =>
            {
                Ok(sealed.to_owned())
            }
            GenericBound::TraitBound {
                trait_,
                generic_params,
                modifier,
            } => {
                let is_maybe = *modifier == TraitBoundModifier::Maybe;
                let (binder, path) = (binder(generic_params), self.path(trait_, &[])?);
                Ok(format!("{binder}{}{path}", if is_maybe { "?" } else { "" }))
            }
            GenericBound::Outlives(name) => Ok(self.lifetime(name).to_owned()),
            GenericBound::Use(captured) => {
                use rustdoc_types::PreciseCapturingArg::{Lifetime, Param};
                let names = join(captured, ", ", |(Lifetime(name) | Param(name))| {
                    Ok(self.lifetime(name).to_owned())
                });
                Ok(format!("use<{}>", names?))
            }
        })
    }

    /// The parameters of all of `generics` as one list, and their `where` clause.
    pub fn generics(self, generics: &[&Generics]) -> Result<(String, String)> {
        let mut parameters: Vec<_> = generics.iter().flat_map(|it| declared(it)).collect();
        parameters.sort_by_key(|it| !it.name.starts_with('\''));
        let parameters = join(parameters, ", ", |GenericParamDef { name, kind }| {
            let bounds = match kind {
                GenericParamDefKind::Lifetime { outlives } => outlives.join(" + "),
                GenericParamDefKind::Type { bounds, .. } => self.bounds(bounds)?,
                GenericParamDefKind::Const { type_, .. } => {
                    return Ok(format!("const {name}: {}", self.ty(type_)?));
                }
            };
            Ok(format!("{name}{}", around(": ", &bounds, "")))
        })?;
        let predicates = generics.iter().flat_map(|it| &it.where_predicates);
        let predicates = join(predicates, ", ", |predicate| match predicate {
            WherePredicate::BoundPredicate {
                type_,
                bounds,
                generic_params,
            } => {
                let (ty, bounds) = (self.ty(type_)?, self.bounds(bounds)?);
                Ok(format!("{}{ty}: {bounds}", binder(generic_params)))
            }
            other => bail!("cannot spell the predicate {other:?}"),
        })?;
        Ok((
            around("<", &parameters, ">"),
            around(" where ", &predicates, ""),
        ))
    }
}

/// The parameters that have names, unlike the one behind an `impl Trait` argument.
pub fn declared(generics: &Generics) -> impl Iterator<Item = &GenericParamDef> {
    generics.params.iter().filter(|it| match it.kind {
        GenericParamDefKind::Type { is_synthetic, .. } => !is_synthetic,
        _ => true,
    })
}

fn binder(lifetimes: &[GenericParamDef]) -> String {
    let names: Vec<_> = lifetimes.iter().map(|it| &*it.name).collect();
    around("for<", &names.join(", "), "> ")
}
