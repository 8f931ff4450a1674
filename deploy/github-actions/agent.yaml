# Copy to .github/workflows/. It needs the variable CHECKREIN_GIT_URL and the secret
# ANTHROPIC_API_KEY. docs/ci.md has the options and the exit statuses.
name: Agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

permissions:
  contents: read

jobs:
  agent:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the harness and Checkrein
        env:
          CHECKREIN_GIT_URL: ${{ vars.CHECKREIN_GIT_URL }}
        run: |
          npm install --global @anthropic-ai/claude-code
          pipx install "git+$CHECKREIN_GIT_URL"
          checkrein install claude-code

      - name: Run the agent, and fail on a finding
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ inputs.task }} # through a variable, so that it stays text
        run: |
          checkrein run --verify 'make test' --fail-on broken \
            --junit "$RUNNER_TEMP/checkrein.xml" --json-file "$RUNNER_TEMP/checkrein.json" \
            -- claude --permission-mode acceptEdits --allowedTools 'Bash(make test)' -p -- "$TASK"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: checkrein
          path: ${{ runner.temp }}/checkrein.*
