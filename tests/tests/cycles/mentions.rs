//! Reads a crate's source, and lists the paths that it mentions outside its tests.

use std::path::{Path, PathBuf};
use std::{fs, mem};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit, Meta, MetaList, Type, UseTree};

/// The name under which a glob brings in its items.
pub(crate) const GLOB: &str = "*";

/// One path in a `use` tree or in code.
pub(crate) struct Mention {
    pub(crate) file: PathBuf,
    /// The module that the path is written in.
    pub(crate) module: Vec<String>,
    /// The name that the item around the path gives to its module, if it gives one.
    pub(crate) item: Option<String>,
    pub(crate) path: Vec<String>,
}

/// All that the check needs to know of a crate.
#[derive(Default)]
pub(crate) struct Source {
    pub(crate) top_level_modules: Vec<String>,
    pub(crate) mentions: Vec<Mention>,
}

impl Source {
    /// Reads the crate whose `lib.rs` or `main.rs` is `root`.
    pub(crate) fn read(root: &Path) -> Self {
        let mut source = Self::default();
        Reader::read(&mut source, root, root.parent().unwrap(), Vec::new());
        source
    }
}

/// Walks one module.
struct Reader<'a> {
    source: &'a mut Source,
    file: &'a Path,
    /// Where the files of the module's children are.
    folder: &'a Path,
    module: Vec<String>,
    item: Option<String>,
    is_test_code: bool,
}

impl<'a> Reader<'a> {
    fn new(source: &'a mut Source, file: &'a Path, folder: &'a Path, module: Vec<String>) -> Self {
        Self {
            source,
            file,
            folder,
            module,
            item: None,
            is_test_code: false,
        }
    }

    fn read(source: &'a mut Source, file: &'a Path, folder: &'a Path, module: Vec<String>) {
        let name = file.display();
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{name}: {error}"));
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{name}: {error}"));
        Self::new(source, file, folder, module).visit_file(&parsed);
    }

    fn mention(&mut self, path: Vec<String>, name: Option<String>) {
        if !self.is_test_code {
            self.source.mentions.push(Mention {
                file: self.file.to_owned(),
                module: self.module.clone(),
                item: self.item.clone().or(name),
                path,
            });
        }
    }

    /// Visits a node that may have `#[cfg(test)]`, which holds to the node's end and no further.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.is_test_code;
        visit(self);
        self.is_test_code = outer;
    }

    fn use_tree(&mut self, mut path: Vec<String>, tree: &UseTree) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.use_tree(path, &step.tree);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.use_tree(path.clone(), tree);
                }
                return;
            }
            UseTree::Name(leaf) => (leaf.ident.to_string(), leaf.ident.to_string()),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), leaf.rename.to_string()),
            UseTree::Glob(_) => (GLOB.to_owned(), GLOB.to_owned()),
        };
        if last == "self" {
            let name = (name != "self").then_some(name).or(path.last().cloned());
            self.mention(path, name);
        } else {
            path.push(last);
            self.mention(path, Some(name));
        }
    }

    /// Finds paths in the arguments of a macro or an attribute, which have no fixed grammar.
    fn tokens(&mut self, prefix: &[String], tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if mem::take(&mut colons) != 2 {
                self.end_path(mem::replace(&mut path, prefix.to_vec()));
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.tokens(&path, group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.end_path(path);
    }

    fn end_path(&mut self, path: Vec<String>) {
        if !path.is_empty() {
            self.mention(path, None);
        }
    }
}

impl Visit<'_> for Reader<'_> {
    /// A node's attributes are visited before the rest of it.
    fn visit_attribute(&mut self, attribute: &Attribute) {
        if let Meta::List(list) = &attribute.meta {
            if list.path.is_ident("cfg") {
                self.is_test_code |= needs_tests(&list.parse_args().unwrap());
            } else {
                self.tokens(&[], list.tokens.clone());
            }
        }
    }

    fn visit_item(&mut self, item: &Item) {
        let outer = self.item.clone();
        self.item = outer.clone().or_else(|| name_of(item));
        self.scoped(|reader| visit::visit_item(reader, item));
        self.item = outer;
    }

    fn visit_item_mod(&mut self, child: &ItemMod) {
        for attribute in &child.attrs {
            self.visit_attribute(attribute);
        }
        if self.is_test_code {
            return;
        }
        let name = child.ident.to_string();
        if self.module.is_empty() {
            self.source.top_level_modules.push(name.clone());
        }
        let folder = self.folder.join(name.trim_start_matches("r#"));
        let module = [&self.module[..], &[name]].concat();
        if let Some((_, items)) = &child.content {
            let mut reader = Reader::new(self.source, self.file, &folder, module);
            for item in items {
                reader.visit_item(item);
            }
        } else if let Some(path) = child.attrs.iter().find_map(explicit_path) {
            let file = self.file.with_file_name(path);
            Reader::read(self.source, &file, file.parent().unwrap(), module);
        } else {
            let beside = Some(folder.with_extension("rs")).filter(|file| file.exists());
            let file = beside.unwrap_or_else(|| folder.join("mod.rs"));
            Reader::read(self.source, &file, &folder, module);
        }
    }

    fn visit_use_tree(&mut self, tree: &UseTree) {
        self.use_tree(Vec::new(), tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let names = path.segments.iter().map(|step| step.ident.to_string());
            self.mention(names.collect(), None);
        }
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.tokens(&[], tokens.clone());
    }

    fn visit_arm(&mut self, node: &syn::Arm) {
        self.scoped(|reader| visit::visit_arm(reader, node));
    }

    fn visit_expr(&mut self, node: &Expr) {
        self.scoped(|reader| visit::visit_expr(reader, node));
    }

    fn visit_field(&mut self, node: &syn::Field) {
        self.scoped(|reader| visit::visit_field(reader, node));
    }

    fn visit_field_value(&mut self, node: &syn::FieldValue) {
        self.scoped(|reader| visit::visit_field_value(reader, node));
    }

    fn visit_impl_item(&mut self, node: &syn::ImplItem) {
        self.scoped(|reader| visit::visit_impl_item(reader, node));
    }

    fn visit_stmt(&mut self, node: &syn::Stmt) {
        self.scoped(|reader| visit::visit_stmt(reader, node));
    }

    fn visit_trait_item(&mut self, node: &syn::TraitItem) {
        self.scoped(|reader| visit::visit_trait_item(reader, node));
    }

    fn visit_variant(&mut self, node: &syn::Variant) {
        self.scoped(|reader| visit::visit_variant(reader, node));
    }
}

/// Whether the condition of a `cfg` can hold only in a test.
fn needs_tests(condition: &Meta) -> bool {
    let parts = |list: &MetaList| {
        list.parse_args_with(syn::punctuated::Punctuated::<Meta, syn::Token![,]>::parse_terminated)
    };
    match condition {
        Meta::Path(name) => name.is_ident("test") || name.is_ident("doctest"),
        Meta::List(list) if list.path.is_ident("all") => {
            parts(list).unwrap().iter().any(needs_tests)
        }
        _ => false,
    }
}

/// The file in `#[path = "FILE"]`.
fn explicit_path(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok()?;
    match &pair.value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(file),
            ..
        }) if pair.path.is_ident("path") => Some(file.value()),
        _ => None,
    }
}

/// The name that an item defines. An `impl` belongs to its type.
fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Impl(item) => match &*item.self_ty {
            Type::Path(own) => &own.path.segments.last()?.ident,
            _ => return None,
        },
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}
