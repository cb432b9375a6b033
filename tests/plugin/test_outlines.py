import pytest

from recollect_client._indexing.outlines import outline_of

PYTHON = '''"""Carts."""
import os.path as p, json
from . import tax
from ..db import Row, Table as T
LIMIT = "hunter2"

@dataclass
class Cart(Base):
    """Holds items."""
    def total(self, tax: bool = True) -> int:
        def inner(): ...
'''
SCRIPT = """// Carts.

import tax from './tax.js'
export * from "../db"
const fs = require('fs')
/** Holds items. */
export class Cart extends Base { total(tax) {} }
export const empty = () => []
"""
GO = """// Carts.
package cart

import ("fmt"; db "git.example/shop/db")

// Holds items.
type Cart struct { items []int }

func (c *Cart) Total(tax bool) int { return 0 }
func Empty() {}
"""
RUST = """//! Carts.

mod tax;
use crate::db::{Row, table::Table as T};

/// Holds items.
#[derive(Debug)]
pub struct Cart<T> { items: Vec<T> }
impl<T> Cart<T> { pub fn total(&self, tax: bool) -> u32 { 0 } }
"""
SCRIPT_IMPORTS = "./tax.js ../db fs"


@pytest.mark.parametrize(
    ("language", "source", "symbols", "imports"),
    [
        ("python", PYTHON, "LIMIT:5 Cart:8 Cart.total:10", "os.path json .tax ..db.Row ..db.Table"),
        ("javascript", SCRIPT, "Cart:7 Cart.total:7 empty:8", SCRIPT_IMPORTS),
        (
            "typescript",
            f"{SCRIPT}interface Line {{}}",
            "Cart:7 Cart.total:7 empty:8 Line:9",
            SCRIPT_IMPORTS,
        ),
        (
            "tsx",
            f"{SCRIPT}function App() {{ return <p/> }}",
            "Cart:7 Cart.total:7 empty:8 App:9",
            SCRIPT_IMPORTS,
        ),
        ("go", GO, "Cart:7 Cart.Total:9 Empty:10", "fmt git.example/shop/db"),
        ("rust", RUST, "Cart:8 Cart.total:9", "self::tax crate::db::Row crate::db::table::Table"),
    ],
)
def test_symbols_imports_and_comments_are_read(language, source, symbols, imports):
    outline = outline_of(language, source)
    assert [f"{each['name']}:{each['line']}" for each in outline["symbols"]] == symbols.split()
    assert outline["imports"] == imports.split()
    by_name = {each["name"].lower(): each for each in outline["symbols"]}
    assert (outline["summary"], by_name["cart"]["summary"]) == ("Carts.", "Holds items.")
    assert "tax" in by_name["cart.total"]["signature"]
    assert "hunter2" not in str(outline)


def test_a_file_with_a_syntax_error_gives_what_can_be_read():
    outline = outline_of("python", "def good(): pass\n\ndef bad(:\n")
    assert outline["symbols"][0]["name"] == "good"
