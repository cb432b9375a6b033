from django.db import migrations

# Django deletes an entry's vector first and the entry after. A vector that the job commits in
# between would fail the foreign key, and with it an erasure.
DELETE_VECTORS = """
    CREATE FUNCTION memory_delete_vectors() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        DELETE FROM memory_embedding WHERE entry_id = OLD.id;
        RETURN NULL;
    END $$;

    CREATE TRIGGER delete_vectors AFTER DELETE ON memory_entry
    FOR EACH ROW EXECUTE FUNCTION memory_delete_vectors();
"""

# A trigger, because postings also go by cascade: with a claim, a source, a user or a Brain.
COUNT_POSTINGS = """
    CREATE FUNCTION memory_count_postings() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        sign integer := CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END;
    BEGIN
        INSERT INTO memory_tally (shelf_id, term, entries, occurrences)
        SELECT shelf_id, term, sign * count(*), sign * sum(frequency)
        FROM changed GROUP BY shelf_id, term
        UNION ALL
        SELECT shelf_id, '', sign * count(DISTINCT entry_id), sign * sum(frequency)
        FROM changed GROUP BY shelf_id;
        RETURN NULL;
    END $$;

    CREATE TRIGGER count_added AFTER INSERT ON memory_posting
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION memory_count_postings();

    CREATE TRIGGER count_removed AFTER DELETE ON memory_posting
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION memory_count_postings();
"""


class Migration(migrations.Migration):
    dependencies = [("memory", "0002_schedule_jobs")]

    operations = [
        migrations.RunSQL([DELETE_VECTORS], "DROP FUNCTION memory_delete_vectors CASCADE"),
        migrations.RunSQL([COUNT_POSTINGS], "DROP FUNCTION memory_count_postings CASCADE"),
    ]
