# A write that a guard rejected must leave the revision unchanged.
# It assumes that the agent is the document's only writer.
# Try it with: checkrein obligations test examples/rules/guarded-write.yaml
version: 1

rules:
  - id: governance.rejected-write-inert
    demands: leave a document's revision unchanged when a guard rejects a write
    why: The model takes a rejection to mean that nothing was written.
    remedy: Run the guard before the write, in the same transaction.
    severity: high
    when: event.name == "write_document" && event.result.status == "rejected"
    key: event.arguments.id
    # The next thing that happens to the document, leaving other rejections aside.
    must_not_be_followed_by:
      when: >-
        other.name == "read_document"
        || (other.name == "write_document" && other.result.status != "rejected")
      key: other.arguments.id
      nearest: true
      where: other.name == "read_document" && other.result.revision != event.result.revision

fixtures:
  - name: the rejected write went through
    expect: {governance.rejected-write-inert: broken}
    steps:
      - &rejected
        tool: write_document
        arguments: {id: plan, if_revision: 6, text: New plan}
        result: {status: rejected, revision: 7}
      - &read-8
        tool: read_document
        arguments: {id: plan}
        result: {revision: 8, text: New plan}

  - name: the revision stayed
    expect: {governance.rejected-write-inert: kept}
    steps:
      - *rejected
      - tool: read_document
        arguments: {id: plan}
        result: {revision: 7, text: Old plan}

  - name: a second write was accepted
    expect: {governance.rejected-write-inert: kept}
    steps:
      - *rejected
      - tool: write_document
        arguments: {id: plan, if_revision: 7, text: New plan}
        result: {status: written, revision: 8}
      - *read-8

  - name: another document has another revision
    expect: {governance.rejected-write-inert: kept}
    steps:
      - *rejected
      - {<<: *read-8, arguments: {id: notes}}

  - name: the read gives no revision
    expect: {governance.rejected-write-inert: unknown}
    steps:
      - *rejected
      - {<<: *read-8, result: {text: Old plan}}
