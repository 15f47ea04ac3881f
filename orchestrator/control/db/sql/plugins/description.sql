select info from millrace.plugin_descriptions where digest = $digest
