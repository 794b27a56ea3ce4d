//! The examples and links in the README and the other Markdown pages.
//!
//! A `yaml` block with `requests` at its top level is a case. If its first line is a comment with a
//! file name, later commands of the page can use that file; otherwise it must pass. A `console`
//! block is run, and must print the lines shown, where `...` stands for any text.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{Ran, Sandbox, repo};

fn pages() -> Vec<PathBuf> {
    let patterns = ["README.md", "*/README.md", "docs/*.md"];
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
    block.lines().next()?.strip_prefix("# ").filter(|name| name.ends_with(".yaml"))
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
        for block in blocks(&page, "yaml") {
            file_name(&block).inspect(|name| sandbox.write(name, &block));
        }
        for block in blocks(&page, "console") {
            for example in format!("\n{block}").split("\n$ ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                // The pages show the default Envoy, whichever one the other tests are run on.
                let ran = Ran::from(sandbox.shell(&format!("unset MESHVERDICT_ENVOY; {command}")));
                let ran = ran.exits(shown.contains("FAIL").into());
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

#[test]
fn every_link_leads_to_a_file() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for event in Parser::new(&text) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let file = dest_url.split('#').next().unwrap();
            if !file.contains("://") && !page.parent().unwrap().join(file).exists() {
                broken.push(format!("{}: {file}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_command_has_a_row_in_the_manual() {
    let (sandbox, manual) = (Sandbox::new(), include_str!("../../../docs/commands.md"));
    let help = sandbox.run("--help").exits(0).stdout;
    let list = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let rows = list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = rows.filter(|name| !matches!(*name, "" | "help")).collect();
    assert!(names.len() > 10, "{names:?}");
    for name in names {
        assert!(manual.contains(&format!("\n| `{name}")), "{name}");
    }
}
