<View>
  <Style>
.partialab-sentence { margin: 12px 0; }
.partialab-sentence .lsf-htx-richtext { font-size: 20px; line-height: 2; }
.partialab-sentence p { margin: 0; font: inherit; white-space: pre-wrap; }
.partialab-sentence mark, .partialab-sentence .htx-highlight[class*=htx-highlight-highlight-] {
  background: #ffe14d !important; color: #000 !important; font-weight: 700;
  padding: 3px; margin: 0 2px; border-radius: 4px; box-shadow: 0 0 0 2px #000; }
.partialab-sentence .htx-highlight[class*=htx-highlight-highlight-] { pointer-events: none; }
.partialab-sentence .htx-highlight[class*=htx-highlight-highlight-]::after { display: none; }
.partialab-sentence .htx-highlight[class*=htx-highlight-highlight-] .htx-highlight { pointer-events: auto; }
.lsf-richtext__line, .partialab-aside * { display: block; unicode-bidi: plaintext; }
.lsf-richtext__line + br { display: none; }
.partialab-aside * { margin: 0 8px !important; font-size: 16px; font-weight: 400;
  opacity: 0.55; white-space: pre-wrap; user-select: none; }
.partialab-about * { font-size: 13px; margin-bottom: 4px !important; }
.partialab-note * { font-size: 14px; opacity: 1; margin-top: 12px !important; }
</Style>
  <Header value="Mark the yellow word's span, if any: press its type's key, then drag over it." size="5" />
  <Labels name="facet_label" toName="text" showInline="true">
    <Label value="positive" hotkey="1" background="#2f9e44" />
    <Label value="negative" hotkey="2" background="#e03131" />
  </Labels>
  <View style="display: none">
    <Labels name="span" toName="text">
      <Label value="span" hotkey="ctrl+alt+shift+f9" background="#1f77b4" />
    </Labels>
  </View>
  <View style="display: none">
    <Labels name="highlight" toName="text">
      <Label value="highlight" hotkey="ctrl+alt+shift+f10" background="#ffe14d" />
    </Labels>
  </View>
  <View className="partialab-sentence">
    <View className="partialab-aside partialab-about">
      <Header value="$about" size="5" />
    </View>
    <View className="partialab-aside partialab-before">
      <Header value="$before" size="5" />
    </View>
    <Text name="text" value="$text" showLabels="true" />
    <View className="partialab-aside partialab-after">
      <Header value="$after" size="5" />
    </View>
  </View>
</View>
