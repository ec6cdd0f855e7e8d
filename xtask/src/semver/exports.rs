//! The paths under which a user can name items, with re-exports followed from crate to crate.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rustdoc_types::{Crate, GenericBound, Id, Item, ItemEnum, ItemKind};

/// Where an item is defined. Unlike an [`Id`], it means the same in every crate.
type Definition<'a> = (&'a [String], ItemKind);

/// An item under one of its public paths.
pub struct Export<'a> {
    pub path: String,
    /// `None` for a module, for a further path to an item, and for an item of somebody else's.
    pub item: Option<(&'a Crate, &'a Item)>,
}

pub struct Exports<'a> {
    pub list: Vec<Export<'a>>,
    /// All that the published crates define and rustdoc shows.
    defined: HashMap<Definition<'a>, (&'a Crate, &'a Item)>,
    /// The first public path to each item, ours or not.
    paths: HashMap<Definition<'a>, String>,
}

impl<'a> Exports<'a> {
    /// What `crates` export, other than those named in `internal`.
    pub fn new(crates: &'a [Crate], internal: &[&str]) -> Result<Self> {
        let items = crates.iter().flat_map(|krate| {
            let items = krate.index.values().filter(|item| item.crate_id == 0);
            items.filter_map(move |item| Some((definition(krate, item.id)?, (krate, item))))
        });
        let mut exports = Self {
            list: Vec::new(),
            defined: items.collect(),
            paths: HashMap::new(),
        };
        for krate in crates {
            let root = &krate.index[&krate.root];
            let name = root.name.clone().context("a crate has no name")?;
            if !internal.contains(&&*name) {
                exports.add(krate, root.id, name);
            }
        }
        exports.list.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(exports)
    }

    fn add(&mut self, krate: &'a Crate, id: Id, path: String) {
        let definition = definition(krate, id);
        // A private module, which a glob may name, has no definition.
        let own = krate.index.get(&id).map(|item| (krate, item));
        let found = own.or_else(|| self.defined.get(&definition?).copied());
        let mut item = None;
        if let Some((krate, found)) = found
            && let ItemEnum::Module(module) = &found.inner
        {
            self.add_members(krate, &module.items, &path);
        } else if let Some(first) = definition.filter(|it| !self.paths.contains_key(it)) {
            self.paths.insert(first, path.clone());
            item = found;
        }
        self.list.push(Export { path, item });
    }

    fn add_members(&mut self, krate: &'a Crate, members: &[Id], module: &str) {
        for member in members.iter().filter_map(|id| krate.index.get(id)) {
            match (&member.inner, &member.name) {
                (ItemEnum::Use(import), _) => match import.id {
                    // The members of what it names become members of this module.
                    Some(id) if import.is_glob => self.add(krate, id, module.to_owned()),
                    Some(id) => self.add(krate, id, format!("{module}::{}", import.name)),
                    None => {}
                },
                (_, Some(name)) => self.add(krate, member.id, format!("{module}::{name}")),
                _ => {}
            }
        }
    }

    /// If users cannot name the trait `id`, the public trait that it seals, which they name instead.
    pub fn sealed_by(&self, krate: &'a Crate, id: Id) -> Option<&str> {
        let is_it =
            |bound: &_| matches!(bound, GenericBound::TraitBound { trait_, .. } if trait_.id == id);
        let sealed = self.list.iter().find(|export| {
            export.item.is_some_and(|(owner, item)| {
                std::ptr::eq(owner, krate)
                    && matches!(&item.inner, ItemEnum::Trait(it) if it.bounds.iter().any(is_it))
            })
        });
        let sealed = sealed.filter(|_| self.path(krate, id).is_none());
        sealed.map(|export| &*export.path)
    }

    /// How a user names an item that `krate` mentions, or `None` if it is no part of the promise.
    pub fn path(&self, krate: &'a Crate, id: Id) -> Option<String> {
        let definition = definition(krate, id)?;
        if let Some(path) = self.paths.get(&definition) {
            return Some(path.clone());
        }
        let path = definition.0;
        let is_ours = self.defined.contains_key(&(&path[..1], ItemKind::Module));
        match (&*path[0], &path[1..]) {
            _ if is_ours => None,
            // These define in private modules what they export further up.
            ("std" | "core" | "alloc", [module, .., name]) => {
                Some(format!("std::{module}::{name}"))
            }
            ("cudarc", [api, layer, .., name]) => Some(format!("cudarc::{api}::{layer}::{name}")),
            ("half", [.., name]) => Some(format!("half::{name}")),
            ("serde_core", rest) => Some(format!("serde::{}", rest.join("::"))),
            _ => Some(path.join("::")),
        }
    }
}

fn definition(krate: &Crate, id: Id) -> Option<Definition<'_>> {
    let summary = krate.paths.get(&id)?;
    Some((&summary.path, summary.kind))
}
