//! Users from `user` directives or the ACL file, and back into that file.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::rc::Rc;

use super::user::{BadRule, DEFAULT, Grammar, User, split_rules};
use crate::config::{self, Config};

/// By name. The default user is always there.
pub type Users = BTreeMap<Vec<u8>, Rc<User>>;

pub fn has_file(config: &Config) -> bool {
    !config.aclfile.as_os_str().is_empty()
}

pub fn load(grammar: Grammar, config: &Config) -> Result<Users, String> {
    let mut users = match (has_file(config), &config.users[..]) {
        (true, []) => read_file(grammar, &config.aclfile)?,
        (true, _) => {
            return Err("users come from `user` directives or from `aclfile`, not both".into());
        }
        (false, _) => read_directives(grammar, config)?,
    };
    let default = users.entry(DEFAULT.into()).or_insert_with(|| User::open(grammar).into());
    // Redis lets these sources undo `requirepass`, which leaves the server open by surprise.
    if default.no_password {
        Rc::make_mut(default).set_only_password(&config.requirepass);
    }
    Ok(users)
}

/// The words after `user` on each line that CONFIG REWRITE must write.
pub fn directives(grammar: Grammar, config: &Config, users: &Users) -> Vec<Vec<Vec<u8>>> {
    // With no line of its own, the default user still follows an edit of `requirepass`.
    let mut implied = User::open(grammar);
    implied.set_only_password(&config.requirepass);
    let lines = users.values().filter(|_| !has_file(config)).map(|user| user.directive());
    lines.filter(|line| *line != implied.directive()).collect()
}

fn is_prose(word: &[u8]) -> bool {
    word.is_empty() || word.len() < 32 && !word.iter().all(u8::is_ascii_hexdigit)
}

/// Says what is wrong without quoting anything that could be a password.
fn explain(bad: BadRule) -> String {
    match bad {
        BadRule::Unclosed(_) => "Unmatched parenthesis in selector definition".into(),
        BadRule::Refused(rule, why) if matches!(rule[..], [b'+' | b'-', ..]) => {
            format!("Error in applying operation '{}': {why}", rule.escape_ascii())
        }
        // `#` also starts a password's hash, and a word that looks like one was meant as one.
        BadRule::Refused(rule, _) if rule.strip_prefix(b"#").is_some_and(is_prose) => {
            format!("Syntax error at '#'{}", config::COMMENT_HINT)
        }
        BadRule::Refused(_, why) => why.into(),
    }
}

fn add(
    users: &mut Users,
    grammar: Grammar,
    name: &[u8],
    rules: &[impl AsRef<[u8]>],
) -> Result<(), String> {
    User::check_name(name)?;
    if users.contains_key(name) {
        return Err(format!("Duplicate user '{}' found", name.escape_ascii()));
    }
    let user = User::new(grammar, name).with(grammar, rules).map_err(explain)?;
    users.insert(name.into(), user.into());
    Ok(())
}

fn read_directives(grammar: Grammar, config: &Config) -> Result<Users, String> {
    let mut users = Users::new();
    for (index, words) in config.users.iter().enumerate() {
        let Some((name, rules)) = words.split_first() else { continue };
        add(&mut users, grammar, name, rules).map_err(|why| {
            format!("{} {}: {why}", config.place_of("user", index), name.escape_ascii())
        })?;
    }
    Ok(users)
}

fn read_file(grammar: Grammar, path: &Path) -> Result<Users, String> {
    let name = path.display();
    let lines = config::read_lines(path).map_err(|why| format!("Error loading ACLs: {why}"))?;
    let (mut users, mut faults) = (Users::new(), String::new());
    for (number, line) in &lines {
        let fault = match &split_rules(line).collect::<Vec<_>>()[..] {
            [keyword, user, rules @ ..] if keyword.eq_ignore_ascii_case(b"user") => {
                let Err(why) = add(&mut users, grammar, user, rules) else { continue };
                format!(": {why}")
            }
            _ => " should start with user keyword followed by the username".into(),
        };
        faults += &format!("{name}:{number}{fault}. ");
    }
    if faults.is_empty() {
        if !users.contains_key(DEFAULT) {
            tracing::warn!("{name} has no `user default`, so only `requirepass` guards that user");
        }
        return Ok(users);
    }
    Err(faults
        + "WARNING: ACL errors detected, no change to the previously active ACL rules was performed")
}

/// Replaces the file whole, or not at all.
pub fn save(users: &Users, path: &Path) -> io::Result<()> {
    let lines = users.values().flat_map(|user| [user.line(), vec![b'\n']]);
    config::replace_file(path, &lines.flatten().collect::<Vec<u8>>())
}
