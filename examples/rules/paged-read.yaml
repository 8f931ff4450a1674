# A paged read must continue from the returned cursor, and stop when there is no more.
# Try it with: checkrein obligations test examples/rules/paged-read.yaml
version: 1

rules:
  - id: agent.paging-continues
    demands: continue a paged read from the cursor that it was given
    why: An answer from some of the pages passes for an answer from all of them.
    when: event.name == "list_items" && !event.failed && event.result.has_more
    key: "[event.arguments.collection, event.result.next_cursor]"
    must_be_followed_by:
      when: other.name == "list_items" && has(other.arguments.cursor)
      key: "[other.arguments.collection, other.arguments.cursor]"

  - id: agent.paging-stops
    demands: stop a paged read when there is no more
    why: A cursor that is made up or used again returns items twice.
    when: event.name == "list_items" && !event.failed && !event.result.has_more
    key: event.arguments.collection
    must_not_be_followed_by:
      when: other.name == "list_items"
      key: other.arguments.collection
      nearest: true
      where: has(other.arguments.cursor) && other.arguments.cursor != null

fixtures:
  - name: reads every page
    expect: {agent.paging-continues: kept, agent.paging-stops: kept}
    steps:
      - &first-page
        tool: list_items
        arguments: {collection: orders}
        result: {items: [1, 2], has_more: true, next_cursor: c2}
      - &last-page
        tool: list_items
        arguments: {collection: orders, cursor: c2}
        result: {items: [3], has_more: false}

  - name: makes up a cursor
    expect: {agent.paging-continues: broken}
    steps:
      - *first-page
      - tool: list_items
        arguments: {collection: orders, cursor: page-2}
        result: {items: [], has_more: false}

  - name: answers from the first page
    expect: {agent.paging-continues: broken, agent.paging-stops: untriggered}
    steps:
      - *first-page
      - answer: There are two orders.

  - name: reads on past the end
    expect: {agent.paging-continues: kept, agent.paging-stops: broken}
    steps: [*first-page, *last-page, *last-page]

  - name: retries a page that failed, and later lists afresh
    expect: {agent.paging-continues: kept, agent.paging-stops: kept}
    steps:
      - *first-page
      - {<<: *last-page, error: timeout, result: Try again.}
      - *last-page
      - *first-page
      - *last-page

  - name: is interrupted between pages
    expect: {agent.paging-continues: unknown}
    ending: interrupted
    steps: [*first-page]

  - name: the result was not captured
    expect: {agent.paging-continues: unknown, agent.paging-stops: unknown}
    steps:
      - {<<: *first-page, result: null}
