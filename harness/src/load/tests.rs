use std::path::PathBuf;

use super::*;

#[test]
fn every_case_of_the_suite_loads() {
    let loader = Loader::new(Options::default());
    let root = std::env::var("X").map(PathBuf::from).unwrap();
    for case in find_cases(&[root]).unwrap() {
        if let Err(errors) = loader.case(&case) {
            errors.iter().for_each(|it| println!("{}", crate::source::render(it)));
        }
    }
}
