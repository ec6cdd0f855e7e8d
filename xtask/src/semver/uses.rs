//! For each public item, a line of Rust that stops compiling if the item breaks its users.
//!
//! | Item | Its use |
//! |---|---|
//! | Function or method | A function with the same signature calls it |
//! | Struct or enum | A pattern names each field with its type, and has `..` only if users need one |
//! | Trait | It is implemented with the required methods alone, and with all. A sealed one's methods are called |
//! | Implementation | The type is returned as `impl Trait`, which covers `Send` and `Sync` too |

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail};
use rustdoc_types::{
    Attribute, Enum, Function, GenericBound, GenericParamDef, GenericParamDefKind, Generics, Id,
    Item, ItemEnum, Path, StructKind, Trait, TraitBoundModifier, Type, VariantKind,
};

use super::exports::Exports;
use super::syntax::{Syntax, around, declared, join};

/// Traits that rustdoc lists and stable Rust cannot name.
const UNSTABLE: [&str; 3] = ["Freeze", "UnsafeUnpin", "StructuralPartialEq"];

pub fn of(exports: &Exports) -> Result<Vec<String>> {
    let (mut lines, mut seen) = (Vec::new(), HashSet::new());
    for export in &exports.list {
        let path = &export.path;
        lines.push(format!("use {path} as _;"));
        if let Some((krate, item)) = export.item {
            let syntax = Syntax {
                exports,
                krate,
                this: "Self",
                elided: "'_",
            };
            let uses = uses(syntax, path, item).with_context(|| format!("in `{path}`"))?;
            lines.extend(uses.iter().map(|it| format!("const _: () = {{ {it} }};")));
        }
    }
    lines.retain(|line| seen.insert(line.clone()));
    Ok(lines)
}

fn uses(syntax: Syntax, path: &str, item: &Item) -> Result<Vec<String>> {
    let (mut uses, impls) = match &item.inner {
        ItemEnum::Function(function) => return Ok(vec![call(syntax, path, function, None)?]),
        ItemEnum::Constant { type_, .. } => return Ok(vec![constant(syntax, path, type_)?]),
        ItemEnum::Static(it) => {
            let ty = syntax.ty(&it.type_)?;
            return Ok(vec![format!("fn f() -> &'static {ty} {{ &{path} }}")]);
        }
        ItemEnum::TypeAlias(it) => {
            let (alias, ty) = (applied(path, &it.generics), syntax.pointee(&it.type_)?);
            let (parameters, clause) = syntax.generics(&[&it.generics])?;
            let same = format!("fn f{parameters}(it: *mut {alias}) -> *mut {ty}{clause} {{ it }}");
            return Ok(vec![same]);
        }
        ItemEnum::Macro(_) => return Ok(Vec::new()),
        ItemEnum::Struct(it) => {
            let fields = match &it.kind {
                StructKind::Unit => VariantKind::Plain,
                StructKind::Tuple(fields) => VariantKind::Tuple(fields.clone()),
                StructKind::Plain {
                    fields,
                    has_stripped_fields,
                } => VariantKind::Struct {
                    fields: fields.clone(),
                    has_stripped_fields: *has_stripped_fields,
                },
            };
            let arm = arm(syntax, path, item, &fields)?;
            (vec![matcher(syntax, path, &it.generics, &arm)?], &it.impls)
        }
        ItemEnum::Enum(it) => (variants(syntax, path, item, it)?, &it.impls),
        // A sealed trait is spelled in the place of the supertrait that seals it.
        ItemEnum::Trait(it) if syntax.bounds(&it.bounds)?.split(" + ").any(|it| it == path) => (
            call_methods(syntax, path, item.id, it)?,
            &it.implementations,
        ),
        ItemEnum::Trait(it) => (implement(syntax, path, it)?, &it.implementations),
        other => bail!("no use is known for {other:?}"),
    };
    uses.extend(implementations(syntax, impls)?);
    Ok(uses)
}

fn members<'a>(syntax: Syntax<'a>, ids: &'a [Id]) -> impl Iterator<Item = (&'a str, &'a Item)> {
    let items = ids.iter().filter_map(move |id| syntax.krate.index.get(id));
    items.map(|item| (item.name.as_deref().unwrap_or_default(), item))
}

/// A type with its own parameters as arguments.
fn applied(path: &str, generics: &Generics) -> String {
    let names: Vec<_> = declared(generics).map(|it| &*it.name).collect();
    path.to_owned() + &around("<", &names.join(", "), ">")
}

fn constant(syntax: Syntax, path: &str, ty: &Type) -> Result<String> {
    Ok(format!("const C: {} = {path};", syntax.ty(ty)?))
}

/// A function's signature, under `name` and with its parameters called `a0`, `a1` and so on.
fn signature(
    syntax: Syntax,
    name: &str,
    function: &Function,
    outer: &[&Generics],
) -> Result<String> {
    let (inputs, header) = (&function.sig.inputs, &function.header);
    let in_trait = syntax.this == "Self";
    // Outside its `impl`, a method must say that its result borrows from `self`.
    let mut generics = function.generics.clone();
    let mut of_self = syntax;
    if let [(name, Type::BorrowedRef { lifetime: None, .. }), ..] = &inputs[..]
        && name == "self"
        && !in_trait
    {
        of_self.elided = "'s";
        generics.params.push(GenericParamDef {
            name: of_self.elided.to_owned(),
            kind: GenericParamDefKind::Lifetime { outlives: vec![] },
        });
    }
    let inputs = join(inputs.iter().enumerate(), ", ", |(index, (name, ty))| {
        Ok(match &**name {
            "self" if in_trait => format!("self: {}", syntax.ty(ty)?),
            "self" => format!("a0: {}", of_self.ty(ty)?),
            _ => format!("a{index}: {}", syntax.ty(ty)?),
        })
    })?;
    let output = around(
        " -> ",
        &join(&function.sig.output, "", |ty| of_self.ty(ty))?,
        "",
    );
    let (parameters, clause) = syntax.generics(&[outer, &[&generics]].concat())?;
    let constness = if header.is_const { "const " } else { "" };
    let safety = if header.is_unsafe { "unsafe " } else { "" };
    Ok(format!(
        "{constness}{safety}fn {name}{parameters}({inputs}){output}{clause}"
    ))
}

/// `outer` has the generics of a method's `impl`.
fn call(
    syntax: Syntax,
    path: &str,
    function: &Function,
    outer: Option<&Generics>,
) -> Result<String> {
    let types = declared(&function.generics).filter(|it| !it.name.starts_with('\''));
    let types = around("::<", &join(types, ", ", |it| Ok(it.name.clone()))?, ">");
    let arguments = join(0..function.sig.inputs.len(), ", ", |it| {
        Ok(format!("a{it}"))
    })?;
    let signature = signature(syntax, "f", function, outer.as_slice())?;
    Ok(format!("{signature} {{ {path}{types}({arguments}) }}"))
}

fn matcher(syntax: Syntax, path: &str, generics: &Generics, arms: &str) -> Result<String> {
    let (parameters, clause) = syntax.generics(&[generics])?;
    let ty = applied(path, generics);
    Ok(format!(
        "fn f{parameters}(it: &mut {ty}){clause} {{ match it {{ {arms} }} }}"
    ))
}

/// The arm of a `match` that takes a struct or variant apart.
fn arm(syntax: Syntax, path: &str, item: &Item, kind: &VariantKind) -> Result<String> {
    let (fields, has_more): (Vec<_>, _) = match kind {
        VariantKind::Plain => (Vec::new(), false),
        VariantKind::Tuple(fields) => (
            fields.iter().flatten().copied().collect(),
            fields.contains(&None),
        ),
        VariantKind::Struct {
            fields,
            has_stripped_fields,
        } => (fields.clone(), *has_stripped_fields),
    };
    let is_open = has_more || item.attrs.contains(&Attribute::NonExhaustive);
    let (mut by_name, mut in_order, mut types) = (String::new(), String::new(), String::new());
    for (index, (name, field)) in members(syntax, &fields).enumerate() {
        if let ItemEnum::StructField(ty) = &field.inner {
            by_name += &format!("{name}: a{index}, ");
            in_order += &format!("a{index}, ");
            types += &format!("let _: *mut {} = a{index}; ", syntax.pointee(ty)?);
        }
    }
    let pattern = match kind {
        _ if is_open => format!(" {{ {by_name}.. }}"),
        VariantKind::Plain => String::new(),
        VariantKind::Tuple(_) => format!("({in_order})"),
        VariantKind::Struct { .. } => format!(" {{ {by_name}}}"),
    };
    Ok(format!("{path}{pattern} => {{ {types}}}"))
}

fn variants(syntax: Syntax, path: &str, item: &Item, it: &Enum) -> Result<Vec<String>> {
    let (mut arms, mut numbers, mut next) = (Vec::new(), Vec::new(), 0);
    for (name, member) in members(syntax, &it.variants) {
        if let ItemEnum::Variant(variant) = &member.inner {
            let (path, stated) = (format!("{path}::{name}"), variant.discriminant.as_ref());
            let number: i128 = stated.map_or(Ok(next), |it| it.value.parse())?;
            next = number + 1;
            if variant.kind == VariantKind::Plain {
                numbers.push(format!("assert!({path} as i128 == {number});"));
            }
            let ty = applied(path.rsplit_once("::").map_or("", |it| it.0), &it.generics);
            let syntax = Syntax {
                this: &ty,
                ..syntax
            };
            arms.push(arm(syntax, &path, member, &variant.kind)?);
        }
    }
    let can_be_cast = numbers.len() == arms.len() && !it.has_stripped_variants;
    if it.has_stripped_variants || item.attrs.contains(&Attribute::NonExhaustive) {
        arms.push("_ => {}".to_owned());
    }
    let mut uses = vec![matcher(syntax, path, &it.generics, &arms.join(" "))?];
    uses.extend(can_be_cast.then(|| numbers.join(" ")));
    Ok(uses)
}

/// Calls the methods of a trait on any `This` that has it.
fn call_methods(syntax: Syntax, path: &str, id: Id, it: &Trait) -> Result<Vec<String>> {
    let bound = GenericBound::TraitBound {
        trait_: Path {
            path: path.to_owned(),
            id,
            args: None,
        },
        generic_params: Vec::new(),
        modifier: TraitBoundModifier::None,
    };
    let (this, mut generics) = ("This", it.generics.clone());
    generics.params.push(type_parameter(this, vec![bound]));
    let calls = members(syntax, &it.items).filter_map(|(name, member)| {
        let ItemEnum::Function(function) = &member.inner else {
            return None;
        };
        let (syntax, path) = (
            Syntax { this, ..syntax },
            format!("<{this} as {path}>::{name}"),
        );
        Some(call(syntax, &path, function, Some(&generics)))
    });
    calls.collect()
}

fn type_parameter(name: &str, bounds: Vec<GenericBound>) -> GenericParamDef {
    GenericParamDef {
        name: name.to_owned(),
        kind: GenericParamDefKind::Type {
            bounds,
            default: None,
            is_synthetic: false,
        },
    }
}

/// Implements a trait for a struct `S`, whose parameters stand for the associated types.
fn implement(syntax: Syntax, path: &str, it: &Trait) -> Result<Vec<String>> {
    let (mut generics, mut fields) = (it.generics.clone(), Vec::new());
    let (mut required, mut provided) = (String::new(), String::new());
    for (name, member) in members(syntax, &it.items) {
        match &member.inner {
            ItemEnum::Function(function) => {
                let signature = signature(syntax, name, function, &[])?;
                let methods = if function.has_body {
                    &mut provided
                } else {
                    &mut required
                };
                *methods += &format!("{signature} {{ loop {{}} }} ");
            }
            ItemEnum::AssocType { bounds, .. } => {
                required += &format!("type {name} = {name}; ");
                fields.push(name);
                generics.params.push(type_parameter(name, bounds.clone()));
            }
            other => bail!("no use is known for {other:?}"),
        }
    }
    let (parameters, _) = syntax.generics(&[&generics])?;
    let (name, supertraits) = (applied(path, &it.generics), syntax.bounds(&it.bounds)?);
    // `T` leaves it open whether `S` has the supertraits, so that the clause can grant them.
    let parameters = format!(
        "<{}T>",
        around("", parameters.trim_matches(['<', '>']), ", ")
    );
    let fields = [&fields[..], &["T"]].concat().join(", ");
    let safety = if it.is_unsafe { "unsafe " } else { "" };
    let implementation = |methods: &str| {
        format!(
            "struct S<{fields}>({fields}); \
             {safety}impl{parameters} {name} for S<{fields}> where Self: {supertraits} {{ {methods}}}"
        )
    };
    let mut uses = vec![
        implementation(&required),
        implementation(&(required + &provided)),
    ];
    if it.is_dyn_compatible && generics.params.is_empty() {
        uses.push(format!("fn f(it: &dyn {name}) {{}}"));
    }
    Ok(uses)
}

/// The methods and constants of a type, and the traits that it has.
fn implementations(syntax: Syntax, impls: &[Id]) -> Result<Vec<String>> {
    let (mut uses, mut traits) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (_, item) in members(syntax, impls) {
        let ItemEnum::Impl(it) = &item.inner else {
            continue;
        };
        let is_unstable = (it.trait_.iter()).any(|it| UNSTABLE.contains(&&*it.path));
        if it.is_negative || it.blanket_impl.is_some() || is_unstable {
            continue;
        }
        // An implementation whose type, trait or bounds are internal is internal too.
        let Ok(this) = &syntax.ty(&it.for_) else {
            continue;
        };
        let syntax = Syntax { this, ..syntax };
        let mut associated = Vec::new();
        for (name, member) in members(syntax, &it.items) {
            let path = format!("<{this}>::{name}");
            match (&member.inner, &it.trait_) {
                (ItemEnum::Function(function), None) => {
                    let call = call(syntax, &path, function, Some(&it.generics));
                    uses.push(call.with_context(|| format!("in `{name}`"))?);
                }
                (ItemEnum::AssocConst { type_, .. }, None) => {
                    uses.push(constant(syntax, &path, type_)?);
                }
                (
                    ItemEnum::AssocType {
                        type_: Some(ty), ..
                    },
                    _,
                ) => {
                    associated.push(format!("{name} = {}", syntax.ty(ty)?));
                }
                _ => {}
            }
        }
        if let Some(Ok(name)) = it.trait_.as_ref().map(|it| syntax.path(it, &associated))
            && let Ok(generics) = syntax.generics(&[&it.generics])
        {
            traits
                .entry((this.clone(), generics))
                .or_default()
                .push(name);
        }
    }
    for ((ty, (parameters, clause)), traits) in traits {
        let traits = traits.join(" + ");
        uses.push(format!(
            "fn f{parameters}(it: *const {ty}) -> *const (impl {traits} + ?Sized){clause} {{ it }}"
        ));
    }
    Ok(uses)
}
