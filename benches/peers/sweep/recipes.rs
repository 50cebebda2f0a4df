//! The sections and recipes of `recipes.txt`, and the check that a recipe does real work.

use super::template::{Draw, Size, Template};
use crate::support::{Client, Reply};

/// Operations sent to see that a recipe works.
pub const REHEARSALS: usize = 40;

pub struct Section {
    pub name: &'static str,
    has_large_form: bool,
    fills: Vec<(Scope, Template)>,
    pub recipes: Vec<Recipe>,
    /// Commands that are not timed.
    pub excused: Vec<&'static str>,
}

#[derive(Clone, Copy)]
enum Scope {
    Once,
    EachKey,
    EachElement,
}

pub struct Recipe {
    names: Vec<&'static str>,
    pub template: Template,
    pub is_serial: bool,
    may_give_zero: bool,
}

pub fn sections() -> Vec<Section> {
    let mut sections = Vec::new();
    let lines = include_str!("recipes.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            Some(heading) => sections.push(Section {
                name: heading.trim_end_matches(" small"),
                has_large_form: !heading.ends_with(" small"),
                fills: Vec::new(),
                recipes: Vec::new(),
                excused: Vec::new(),
            }),
            None => sections.last_mut().expect("a heading comes first").add(line),
        }
    }
    sections
}

/// The commands and subcommands of a server that read or write data, in lower case.
pub fn data_commands(client: &mut Client) -> Vec<String> {
    let table = client.ok("COMMAND");
    let rows = table.items().iter().flat_map(|row| std::iter::once(row).chain(row[9].items()));
    let is_data = |row: &&Reply| {
        let is_in = |category: &str| row[6].texts().iter().any(|own| own == category);
        (is_in("@read") || is_in("@write")) && !is_in("@scripting")
    };
    rows.filter(is_data).map(|row| row[0].text().to_lowercase()).collect()
}

impl Section {
    fn add(&mut self, line: &'static str) {
        let (head, text) = line.split_once(": ").unwrap_or_else(|| panic!("no colon in: {line}"));
        let (marks, names): (Vec<_>, _) = head.split(' ').partition(|word| word.starts_with('('));
        let template = Template::parse(text);
        match head {
            "once" => self.fills.push((Scope::Once, template)),
            "each key" => self.fills.push((Scope::EachKey, template)),
            "each element" => self.fills.push((Scope::EachElement, template)),
            _ if text.starts_with("- ") => self.excused.extend(names),
            _ => {
                let [is_serial, may_give_zero] = ["(serial)", "(0)"].map(|m| marks.contains(&m));
                self.recipes.push(Recipe { names, template, is_serial, may_give_zero });
            }
        }
    }

    /// Those of a small and a large size that the data has.
    pub fn sizes(&self, sizes: [Size; 2]) -> impl Iterator<Item = Size> {
        sizes.into_iter().take(1 + usize::from(self.has_large_form))
    }

    /// Gives `emit` each operation that turns any server's data into this section's.
    pub fn fill(&self, draw: &mut Draw, mut emit: impl FnMut(&Template, &mut Draw)) {
        emit(&Template::parse("FLUSHALL SYNC; CONFIG SET maxmemory-policy noeviction"), draw);
        for (scope, template) in &self.fills {
            let (keys, elements) = match scope {
                Scope::Once => (1, 1),
                Scope::EachKey => (draw.size.keys, 1),
                Scope::EachElement => (draw.size.keys, draw.size.elements),
            };
            (0..keys * elements).for_each(|at| emit(template, draw.at(at % keys, at / keys)));
        }
    }
}

/// Runs operations, and gives the replies to each.
pub fn run(
    client: &mut Client,
    template: &Template,
    draw: &mut Draw,
    times: usize,
) -> Vec<Vec<Reply>> {
    let mut bytes = Vec::new();
    let counts: Vec<_> = (0..times).map(|_| template.write(draw.any(), &mut bytes)).collect();
    client.send_raw(&bytes);
    counts.into_iter().map(|count| (0..count).map(|_| client.read()).collect()).collect()
}

/// Sets `$dump` from a filled server.
pub fn take_dump(client: &mut Client, draw: &mut Draw) {
    if let Reply::Bulk(dump) =
        run(client, &Template::parse("DUMP $key"), draw, 1).remove(0).remove(0)
    {
        draw.dump = dump;
    }
}

impl Recipe {
    pub fn id(&self, size: Size) -> String {
        format!("sweep/{}/{}", self.names.join("+").replace('|', "-"), size.name)
    }

    /// The commands that it times. A dot starts a variant's name, unless it follows `bf`.
    pub fn commands(&self) -> impl Iterator<Item = &'static str> {
        self.names.iter().map(|name| match name.rsplit_once('.') {
            Some((command, _)) if command != "bf" => command,
            _ => name,
        })
    }

    /// Fails if a reply is an error, or if a named command never finds anything to do.
    pub fn rehearse(&self, client: &mut Client, draw: &mut Draw) -> Result<(), String> {
        let replies = run(client, &self.template, draw, REHEARSALS);
        if let Some(error) = replies.iter().flatten().find(|reply| reply.is_error()) {
            return Err(error.to_string());
        }
        for command in self.commands() {
            let start = command.replace('|', " ").to_uppercase() + " ";
            let mut texts = self.template.text.split("; ");
            let place = texts.position(|text| format!("{text} ").starts_with(&start));
            let place = place.ok_or(format!("the recipe has no {command}"))?;
            if !replies.iter().any(|replies| self.is_hit(&replies[place])) {
                return Err(format!("{command} always gives the like of {}", replies[0][place]));
            }
        }
        Ok(())
    }

    fn is_hit(&self, reply: &Reply) -> bool {
        match reply {
            Reply::Int(number) => *number > 0 || *number == 0 && self.may_give_zero,
            Reply::Bulk(bytes) => !bytes.is_empty(),
            Reply::Array(items) => items.iter().any(|item| self.is_hit(item)),
            _ => !reply.is_nil(),
        }
    }
}
