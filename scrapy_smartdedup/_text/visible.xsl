<?xml version="1.0" encoding="UTF-8"?>
<!-- What a reader sees, a block to a line. Private-use characters frame a link (E000 target E001
     label E002), a picture (E003 address E002) and a script (E005 code E002); E004 stands for a
     password field. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text" encoding="UTF-8"/>

  <xsl:template match="*">
    <xsl:if test="@style">
      <xsl:variable name="picture" select="substring-before(substring-after(@style, 'url('), ')')"/>
      <xsl:if test="$picture"><xsl:value-of select="concat('&#xE003;', $picture, '&#xE002;')"/></xsl:if>
    </xsl:if>
    <xsl:text>&#10;</xsl:text><xsl:apply-templates/><xsl:text>&#10;</xsl:text>
  </xsl:template>

  <xsl:template match="a|abbr|b|code|del|em|font|i|ins|mark|small|span|strong|sub|sup|time|tt|u">
    <xsl:apply-templates/>
  </xsl:template>

  <xsl:template match="style|textarea|select|template"/>

  <xsl:template match="script">
    <xsl:if test="contains(@type, 'json') or (not(@src) and contains(., '{'))">
      <xsl:text>&#xE005;</xsl:text><xsl:value-of select="."/><xsl:text>&#xE002;</xsl:text>
    </xsl:if>
  </xsl:template>

  <xsl:template match="input">
    <xsl:if test="@type = 'password'"><xsl:text>&#xE004;</xsl:text></xsl:if>
  </xsl:template>

  <xsl:template match="img|video|audio|source|embed|iframe">
    <xsl:if test="not(@width &lt;= 2)">
      <xsl:for-each select="@src|@data-src|@srcset">
        <xsl:value-of select="concat('&#xE003;', ., '&#xE002;')"/>
      </xsl:for-each>
    </xsl:if>
    <xsl:apply-templates/>
  </xsl:template>

  <xsl:template match="a[@href]">
    <xsl:value-of select="concat('&#xE000;', @href, '&#xE001;', normalize-space(.), '&#xE002;')"/>
    <xsl:if test="*"><xsl:apply-templates select=".//img"/></xsl:if>
  </xsl:template>
</xsl:stylesheet>
