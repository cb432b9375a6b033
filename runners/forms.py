from django import forms


class HostTokenForm(forms.Form):
    name = forms.CharField(label="Host", max_length=100, initial="MCP client")
    read_only = forms.BooleanField(required=False)
