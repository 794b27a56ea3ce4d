//! One run of a lab, step by step.

use serde::Serialize;

use super::folder::{Folder, Score};
use super::lesson::{Ask, Edit, Lesson, Step};
use super::questions::{self, Question};
use super::step_run::StepRun;
use super::{Console, LabError, exhibits, feedback};
use crate::check::CaseOutcome;
use crate::check::Testbed;
use crate::model::source::{SourceFile, printable, quoted};
use crate::report::style::{BAD, GOOD, QUIET, STRONG, paint};

/// The learner's progress in a lab, over all runs.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LabProgress {
    /// Whether every step is finished and every prediction was right.
    pub ok: bool,
    steps: usize,
    finished_steps: usize,
    asked: u32,
    right: u32,
}

/// Runs `lesson` from its first unfinished step, until it ends or the learner quits.
pub(crate) fn play(
    lesson: &Lesson,
    folder: &Folder,
    testbed: &Testbed,
    console: Console,
) -> Result<LabProgress, LabError> {
    let mut run = LabRun { lesson, folder, testbed, console, shown: String::new() };
    let mut scores = run.resume()?;
    while let Some(step) = lesson.steps.get(scores.len()) {
        let title = format!("Step {} of {}: {}", scores.len() + 1, lesson.steps.len(), step.title);
        run.console.say(&paint(STRONG, printable(&title)));
        let Some(score) = run.step(step)? else { break };
        scores.push(score);
        folder.save_progress(&scores)?;
        if scores.len() < lesson.steps.len() && !run.pause() {
            break;
        }
    }
    let total = |part: fn(&Score) -> u32| scores.iter().map(part).fold(0, u32::saturating_add);
    let (asked, right) = (total(|score| score.asked), total(|score| score.right));
    let (steps, finished_steps) = (lesson.steps.len(), scores.len());
    let ok = finished_steps == steps && asked == right;
    if finished_steps == steps {
        folder.forget_progress()?;
        let result = format!("Finished: {right} of {asked} predictions right.");
        run.console.say(&paint(if ok { GOOD } else { BAD }, result));
    } else {
        let how_to_resume =
            if folder.resumes() { " Run the same command to go on from there." } else { "" };
        let result = paint(BAD, format!("Step {} of {steps} is unfinished.", finished_steps + 1));
        run.console.say(&format!("{result}{how_to_resume}"));
    }
    Ok(LabProgress { ok, steps, finished_steps, asked, right })
}

struct LabRun<'a, 'c> {
    lesson: &'a Lesson,
    folder: &'a Folder,
    testbed: &'a Testbed,
    console: Console<'c>,
    /// The objects or the filters of the step before.
    shown: String,
}

impl<'a> LabRun<'a, '_> {
    fn step_run(&self, step: &'a Step) -> StepRun<'a> {
        StepRun { lesson: self.lesson, step, folder: self.folder, testbed: self.testbed }
    }

    /// The scores of the finished steps, up to the first whose file no longer passes.
    fn resume(&self) -> Result<Vec<Score>, LabError> {
        let mut scores = Vec::new();
        for (step, score) in self.lesson.steps.iter().zip(self.folder.progress()) {
            if let Some(edit) = &step.edit {
                let start = self.folder.create_starter(self.lesson, edit)?;
                if self.step_run(step).attempt(edit, &start)?.is_err() {
                    break;
                }
            }
            scores.push(score);
        }
        if !scores.is_empty() {
            let text = "Going on from where you left off. `--restart` asks everything again.";
            self.console.say(&paint(QUIET, text));
        }
        Ok(scores)
    }

    /// `None` if the learner does not finish it.
    fn step(&mut self, step: &'a Step) -> Result<Option<Score>, LabError> {
        self.console.tell(&step.say);
        if step.show.objects {
            self.show_if_new(exhibits::objects(&step.case.source));
        }
        let outcome = match &step.edit {
            Some(edit) => self.edit(step, edit)?,
            None => Some(self.step_run(step).run()?),
        };
        let Some(outcome) = outcome else { return Ok(None) };
        if let Some(to) = &step.show.filters {
            self.show_if_new(exhibits::filters(&outcome.case.mesh, to)?);
        }
        if step.show.log {
            self.console.show(&exhibits::log(&outcome));
        }
        if let Some(id) = step.lint {
            match self.step_run(step).lint(id)? {
                Some(findings) => self
                    .console
                    .say(&format!("Now read what `meshverdict lint` says:\n\n{findings}")),
                None if step.edit.is_some() => {
                    self.console.say(&format!("You avoided what `meshverdict lint` calls `{id}`."))
                }
                None => {}
            }
        }
        let ask = Vec::from_iter(step.ask.iter().map(|ask| ask.value));
        let questions = questions::of(&outcome, &ask);
        if ask == [Ask::Counters] {
            let mesh = &outcome.case.mesh;
            let sent = outcome.probes().map(|probe| questions::request(mesh, &probe.planned.probe));
            self.console.say(&format!("Envoy gets:\n  {}", Vec::from_iter(sent).join("\n  ")));
        }
        let Some(answers) = self.collect(&questions) else { return Ok(None) };
        let score = self.reveal(step, &outcome, &questions, &answers)?;
        // The model answers that no question asks for must be right too.
        let is_flawless = self.folder.is_solution() && score.right == score.asked;
        if let Some(unmet) = is_flawless.then(|| feedback::unmet_expectations(&outcome)).flatten() {
            self.console.say(&unmet);
            return Ok(None);
        }
        if let Some(conclusion) = &step.then {
            self.console.tell(conclusion);
        }
        Ok(Some(score))
    }

    fn show_if_new(&mut self, text: String) {
        if !text.is_empty() && text != self.shown {
            self.console.show(&text);
        }
        self.shown = text;
    }

    /// Waits for a file with which Envoy does what the step asks.
    fn edit(&mut self, step: &'a Step, edit: &Edit) -> Result<Option<CaseOutcome>, LabError> {
        let name = &edit.solution.name;
        let path = printable(&self.folder.path(name).to_string_lossy()).into_owned();
        let mut is_retry = false;
        loop {
            let start = self.folder.create_starter(self.lesson, edit)?;
            match self.step_run(step).attempt(edit, &start)? {
                Ok(outcome) => {
                    let file = SourceFile::new(&**name, self.folder.read(name)?);
                    self.console.show(&exhibits::edited(&file));
                    let (mark, name) = (paint(GOOD, "✓"), printable(name));
                    self.console.say(&format!("{mark} On Envoy, {name} does what is asked."));
                    return Ok(Some(outcome));
                }
                Err(problem) if problem.is_empty() && is_retry => {
                    self.console.say("The file is unchanged. Did you save it?")
                }
                Err(problem) if problem.is_empty() => {}
                Err(problem) => self.console.say(&problem),
            }
            is_retry = true;
            self.console.say(&format!("Edit {}", paint(STRONG, &path)));
            if !self.is_attended()
                || self.console.ask("Press Enter to run it, or q to stop: ").is_none()
            {
                return Ok(None);
            }
        }
    }

    fn is_attended(&self) -> bool {
        self.console.interactive && !self.folder.is_solution()
    }

    /// Lets the learner read the conclusion before the next step scrolls it away.
    fn pause(&mut self) -> bool {
        !self.is_attended() || self.console.ask("\nPress Enter to go on, or q to stop: ").is_some()
    }

    /// Collects every answer before any is revealed, because one result gives away the next.
    fn collect(&mut self, questions: &[Question]) -> Option<Vec<String>> {
        if let Some(first) = questions.first() {
            self.console.say(&format!("{} {}", paint(STRONG, "Predict."), first.form.help()));
        }
        let mut answers = Vec::new();
        for question in questions {
            let prompt = format!("  {}  {} ", question.subject, paint(STRONG, question.wording));
            if self.folder.is_solution() {
                (self.console.print)(&format!("{prompt}{}\n", question.model));
                answers.push(question.model.clone());
                continue;
            }
            answers.push(loop {
                let typed = self.console.ask(&prompt)?;
                match question.form.read(&typed) {
                    Some(answer) => break answer,
                    // Asking again would put every later line of a pipe on the wrong question.
                    None if !self.console.interactive => break typed,
                    None => (self.console.print)(&format!("  {}\n", question.form.help())),
                }
            });
        }
        Some(answers)
    }

    fn reveal(
        &self,
        step: &'a Step,
        outcome: &CaseOutcome,
        questions: &[Question],
        answers: &[String],
    ) -> Result<Score, LabError> {
        let (mut score, mut explained) = (Score::default(), None);
        let mut lines = vec![paint(STRONG, "Envoy says:")];
        for (question, answer) in questions.iter().zip(answers) {
            let Question { subject, observed, about, .. } = question;
            let fact = format!("{subject}  {} {observed}", question.wording);
            score.asked += 1;
            if answer == observed {
                score.right += 1;
                lines.push(format!("{} {fact}", paint(GOOD, "✓")));
                continue;
            }
            lines.push(format!("{} {fact}, not {}", paint(BAD, "✗"), quoted(answer)));
            if explained.replace(*about) != Some(*about) {
                let reasons = feedback::wrong_answer(self.step_run(step), outcome, *about)?;
                lines.extend(reasons.iter().map(|line| format!("    {line}")));
            }
        }
        if score.asked > 0 {
            self.console.say(&lines.join("\n"));
        }
        Ok(score)
    }
}
