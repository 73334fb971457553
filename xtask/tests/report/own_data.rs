//! On data with none of the course's structure, the page must not keep the course's conclusions.

use std::fs;

use estep_em::rand::RngExt;
use rand_distr::StandardNormal;
use xtask::Report;

use crate::page::assert_complete;

#[test]
fn conclusions_follow_the_data() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("a _b_ & [c]");
    fs::create_dir(&folder).unwrap();
    let mut random = estep_em::seeded(3);
    let mut write = |name: &str, [rows, columns]: [usize; 2], cell: fn(f64) -> String| {
        let mut row =
            || (0..columns).map(|_| cell(random.sample(StandardNormal))).collect::<String>();
        fs::write(folder.join(name), (0..rows).map(|_| row() + "\n").collect::<String>()).unwrap();
    };
    write("binarydigits.txt", [40, 9], |z| format!(" {}", u8::from(z > 0.0)));
    write("geyser.txt", [150, 2], |z| format!(" {:.3}", 50.0 + 5.0 * z));
    write("abc.txt", [1, 60], |z| {
        ["A", "B", "C"][usize::from(z > -0.4) + usize::from(z > 0.4)].into()
    });
    write("ssm_spins.txt", [150, 5], |z| format!(" {:.4}", 3.0 * z));
    write("ssm_spins_test.txt", [100, 5], |z| format!(" {:.4}", 3.0 * z));

    let body = assert_complete(&Report::run(&folder, None, None).unwrap());
    for conclusion in [
        "a _b_ &amp; [c]",
        "The best by BIC is a single multivariate normal",
        "This string does not follow that pattern",
        "So the file was not drawn from the printed parameters",
        "The total is least at K=1,",
    ] {
        assert!(body.contains(conclusion), "{conclusion}");
    }
    for conclusion in ["sevens", "empty corner", "at night", "Azzalini", "reveals the four hidden"]
    {
        assert!(!body.contains(conclusion), "{conclusion}");
    }
}

#[test]
fn an_outlier_that_collapses_a_gaussian_does_not_stop_the_theory() {
    let folder = crate::copy_of_fixtures();
    let path = folder.path().join("geyser.txt");
    fs::write(&path, fs::read_to_string(&path).unwrap() + "40 800\n").unwrap();
    let only = xtask::Question::containing("helsinki-4").ok();
    let page = Report::run(folder.path(), only, None).unwrap().page().unwrap();
    assert!(page.failures.is_empty() && page.html.contains("Old Faithful fixture instead"));
}
