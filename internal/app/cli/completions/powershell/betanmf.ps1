# Completion of betanmf for PowerShell, which offers files where there is no candidate.
Register-ArgumentCompleter -Native -CommandName betanmf, betanmf.exe -ScriptBlock {
    param($part, $command, $cursor)
    $words = @($command.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
    $before = @($words | Select-Object -Skip 1)
    & $words[0] __complete @before ":$part" | Where-Object { $_ -ne ':files' } | ForEach-Object {
        $fields = $_ -split "`t"
        [System.Management.Automation.CompletionResult]::new($fields[0], $fields[0], 'ParameterValue', $fields[-1])
    }
}
