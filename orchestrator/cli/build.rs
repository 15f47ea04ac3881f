fn main() {
    // `include_dir!` does not notice a file that has been added.
    println!("cargo::rerun-if-changed=../../ui/dist");
}
