//! The examples and links in the README and the other Markdown pages.
//!
//! A `yaml` block with `requests` at its top level is a case. If its first line is a comment with a
//! file name, later commands of the page can use that file; otherwise it must pass. A `console`
//! block is run, and must print the lines shown, where `...` stands for any text. It must exit 1
//! if those show a failure, a change or a warning, and else 0. Of any other command, the flags
//! must exist.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::support::{Ran, Sandbox, repo};

fn pages() -> Vec<PathBuf> {
    let patterns = ["*.md", "*/README.md", "docs/*.md"];
    let found = patterns.iter().flat_map(|pattern| glob::glob(&repo(pattern)).unwrap());
    found.map(Result::unwrap).collect()
}

/// The page's fenced blocks in one language.
fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let events: Vec<_> = Parser::new(&text).collect();
    let block = |pair: &[Event]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(body)] => {
            (**name == *language).then(|| body.to_string())
        }
        _ => None,
    };
    events.windows(2).filter_map(block).collect()
}

fn file_name(block: &str) -> Option<&str> {
    block
        .lines()
        .next()?
        .strip_prefix("# ")
        .filter(|name| name.ends_with(".yaml") || name.ends_with(".log"))
}

#[test]
fn every_case_passes() {
    let blocks = pages().into_iter().flat_map(|page| blocks(&page, "yaml"));
    let is_case = |block: &String| block.lines().any(|line| line == "requests:");
    let cases: Vec<_> = blocks.filter(is_case).filter(|block| file_name(block).is_none()).collect();
    assert!(cases.len() >= 3);
    for case in cases {
        Sandbox::with("shown.case.yaml", case).run("run shown.case.yaml").exits(0);
    }
}

#[test]
fn every_command_prints_what_is_shown() {
    let mut commands = 0;
    for page in pages() {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(repo("cases"), sandbox.path("cases")).unwrap();
        for block in [blocks(&page, "yaml"), blocks(&page, "text")].concat() {
            file_name(&block).inspect(|name| sandbox.write(name, &block));
        }
        for block in blocks(&page, "console") {
            for example in format!("\n{block}").split("\n$ ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                // The pages show the default Envoy, whichever one the other tests are run on.
                let ran = Ran::from(sandbox.shell(&format!("unset MESHVERDICT_ENVOY; {command}")));
                let fails =
                    ["FAIL", "newly ", "now blocked"].iter().any(|word| shown.contains(word))
                        || shown.contains("warning[") && !command.contains("--fail-on");
                let ran = ran.exits(fails.into());
                let mut printed = ran.stdout.as_str();
                for part in shown.split("...").map(str::trim) {
                    let found = printed.split_once(part).map(|(_, rest)| rest);
                    assert!(found.is_some(), "{command}: no\n{part}\nin\n{}", ran.stdout);
                    printed = found.unwrap();
                }
                commands += 1;
            }
        }
    }
    assert!(commands >= 10, "{commands}");
}

/// The anchor of each heading, as GitHub makes it.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let events: Vec<_> = Parser::new(&text).into_offset_iter().collect();
    let headings =
        events.iter().filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let anchor = |heading: &str| {
        let mut words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
        words
    };
    headings.map(|(_, range)| anchor(&text[range.clone()])).collect()
}

/// Where the page's links lead, but for those to other sites.
fn links(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.to_string())
        }
        _ => None,
    };
    Parser::new(&text).filter_map(target).filter(|target| !target.contains("://")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !anchor.is_empty() && !anchors(&file).contains(&anchor.into()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let linked = Vec::from_iter(links(repo("README.md").as_ref()).iter().map(|link| repo(link)));
    for page in pages().iter().filter(|page| page.starts_with(repo("docs"))) {
        assert!(linked.iter().any(|link| page == Path::new(link)), "{}", page.display());
    }
}

fn flags_in(text: &str) -> BTreeSet<String> {
    static FLAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|[\s`])(--?[a-zA-Z][a-z-]*)").unwrap());
    FLAG.captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The commands that `--help` lists below a command, and its own flags.
type Help = (Vec<String>, BTreeSet<String>);

fn help(command: &str) -> Help {
    let text = Sandbox::new().run(&format!("{command} -h")).exits(0).stdout;
    let list = text.split("\n\n").find_map(|part| part.strip_prefix("Commands:\n"));
    let rows = list.unwrap_or_default().lines().filter_map(|line| line.strip_prefix("  "));
    let names =
        rows.filter_map(|row| row.split(' ').next()).filter(|name| !matches!(*name, "" | "help"));
    let option = Regex::new(r"(?m)^(?:  -\w,| {5}) --[a-z-]+").unwrap();
    let flags = option.find_iter(&text).flat_map(|found| flags_in(found.as_str()));
    (names.map(String::from).collect(), flags.collect())
}

static COMMANDS: LazyLock<BTreeMap<String, Help>> =
    LazyLock::new(|| help("").0.into_iter().map(|name| (name.clone(), help(&name))).collect());

#[test]
fn every_command_and_flag_is_documented() {
    let manual = include_str!("../../../docs/commands.md");
    let section = |heading: &str| {
        let rest = manual.split_once(&format!("\n## {heading}\n")).map(|(_, rest)| rest);
        rest.unwrap_or_else(|| panic!("no section {heading}")).split("\n## ").next().unwrap()
    };
    assert!(COMMANDS.len() > 10 && COMMANDS["run"].1.contains("--jobs"), "{COMMANDS:?}");
    for (name, (subcommands, flags)) in COMMANDS.iter() {
        let own = section(name);
        // A shared flag counts where its row names the command.
        let shared = section("Shared flags").lines().filter(|row| {
            row.rsplit('|').nth(1).is_some_and(|cell| {
                cell.contains(&format!("`{name}`")) != cell.trim().starts_with("All")
            })
        });
        let rows =
            shared.chain(own.lines()).filter_map(|row| row.strip_prefix('|')?.split(" | ").next());
        let documented: BTreeSet<_> = rows.flat_map(flags_in).collect();
        assert_eq!(&documented, flags, "the flags of {name}");
        for subcommand in subcommands {
            assert!(own.contains(&format!("{name} {subcommand}")), "{name} {subcommand}");
        }
    }
}

#[test]
fn every_command_line_has_only_flags_that_exist() {
    let line = Regex::new(r"(?m)(?:^|[ `])meshverdict ([a-z]+)((?: [^|`#\n]*)?)").unwrap();
    let mut checked = 0;
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for found in line.captures_iter(&text) {
            let Some((_, flags)) = COMMANDS.get(&found[1]) else { continue };
            assert!(flags_in(&found[2]).is_subset(flags), "{}: {}", page.display(), &found[0]);
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
}

#[test]
fn every_variable_is_documented() {
    let manual = include_str!("../../../docs/commands.md");
    let variable = Regex::new(r#""(MESHVERDICT_[A-Z_]+)""#).unwrap();
    let sources = glob::glob(&repo("harness/src/**/*.rs")).unwrap().map(Result::unwrap);
    let code: String = sources.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let names: BTreeSet<_> =
        variable.captures_iter(&code).map(|found| found[1].to_owned()).collect();
    let rows = manual.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    assert_eq!(
        names,
        rows.filter(|name| name.starts_with("MESHVERDICT_")).map(String::from).collect()
    );
}
