//! Prints the OpenAPI document. `npm run --prefix plugins generate` saves it, and makes the plug-ins' types from it.

fn main() {
    println!("{:#}", sidewire_gateway::openapi());
}
