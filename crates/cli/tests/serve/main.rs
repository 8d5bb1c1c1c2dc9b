//! `hedgerow serve`, as its clients and its page meet it.
#![cfg(unix)]

mod answers;
mod client;
mod description;
mod guards;
mod learning;
mod limits;
mod models;
mod page;
