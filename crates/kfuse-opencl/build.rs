//! Keeps the library loaded once it is, since its threads and its exit handler outlive any loader.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
