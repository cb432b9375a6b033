from config.exports import records


def summarise(manifest: records.Manifest) -> str:
    kinds = (records.Claim, records.Source, records.Passage, records.Page, records.Skill)
    counts = (f"{k.__name__.lower()}s: {manifest.counts.get(k.file, 0):,}" for k in kinds)
    return f"{', '.join(counts).capitalize()}."
