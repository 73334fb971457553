use crate::{Folder, SAVED};

const QUICK: &str = "--restarts 1 --search none --iters 5";

#[test]
fn every_model_has_a_page_with_its_own_figures() {
    let folder = Folder::new();
    for (name, arguments) in SAVED {
        folder.run(&format!("fit {arguments} data.csv -k 2 {QUICK} --report page.html"));
        let page = folder.read("page.html");
        assert!(
            page.contains("<svg") && page.contains("objective") && !page.contains("NaN"),
            "{name}"
        );
        assert_eq!(page.contains("most probable path"), name.contains("hmm"), "{name}");
        assert_eq!(page.contains("smoothed signal"), name.contains("lgssm"), "{name}");
        assert_eq!(
            page.contains("Ellipses"),
            ["gaussian-mixture", "gaussian-hmm"].contains(&name),
            "{name}"
        );
    }
    folder.run(&format!("select bernoulli-mixture data.csv --columns a,b -k 1..3 {QUICK} --report page.html --shape 1x2"));
    assert!(
        ["Choosing K", "States as images"]
            .iter()
            .all(|part| folder.read("page.html").contains(part))
    );
}

#[test]
fn names_and_symbols_stay_text() {
    let folder = Folder::new();
    folder.write("d.csv", "<script>x</script>\n<img src=a>\n&lt;\n<img src=a>\n&lt;\n");
    folder.run(&format!(
        "fit categorical-hmm d.csv --separator none -k 2 {QUICK} --report page.html"
    ));
    let page = folder.read("page.html");
    assert!(!page.contains("<script") && !page.contains("<img src"));
    assert!(page.contains("&lt;script&gt;") && page.contains("&amp;lt;"));
}

#[test]
fn a_page_stays_small_for_many_rows() {
    let folder = Folder::new();
    for kind in ["gaussian-hmm", "lgssm"] {
        folder.run(&format!("sample {kind}.json -n 200000 -o big.csv"));
        folder.run(&format!("fit {kind} big.csv --init {kind}.json --iters 1 --report page.html"));
        assert!(folder.read("page.html").len() < 600_000, "{kind}");
    }
}
