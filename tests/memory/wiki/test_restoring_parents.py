def test_a_restored_page_gets_back_the_children_that_nobody_has_moved(writer):
    def create(title, parent=None):
        return writer.api("page.create", title=title, parent=parent)["id"]

    top = create("Top")
    parent = create("Parent", top)
    stays, moved = create("Stays", parent), create("Moved", parent)
    writer.api("page.delete", id=parent)
    writer.api("page.move", id=moved)
    writer.api("page.restore", id=parent, revision=1)
    parents = {page["id"]: page["parent"] for page in writer.api("page.list")["items"]}
    assert parents == {top: None, parent: top, stays: parent, moved: None}
